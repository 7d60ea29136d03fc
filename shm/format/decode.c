#include "shm/format/decode.h"

#include <errno.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>

#include "shm/base/util.h"
#include "shm/format/format.h"
#include "shm/format/record.h"

struct decoded_arguments {
    union argument values[FORMAT_ARGUMENTS_MAX];
    int32_t saved_errno;
};

static int unpack(struct decoded_arguments *out, const struct format_plan *plan, const char *data,
                  size_t size) {
    size_t used = 0;
    for (unsigned i = 0; i < plan->count + plan->uses_errno; i++) {
        size_t slot = i < plan->count ? argument_slot_size(plan->kinds[i]) : sizeof(int32_t);
        if (slot > size - used)
            return -EBADMSG;
        memcpy(i < plan->count ? (void *)&out->values[i] : &out->saved_errno, data + used, slot);
        used += slot;
    }
    for (unsigned i = 0; i < plan->count; i++) {
        if (!argument_is_string(plan->kinds[i]))
            continue;
        size_t length = out->values[i].string.slot & STRING_LENGTH_MASK;
        size_t unit = plan->kinds[i] == ARGUMENT_STRING ? 1 : sizeof(wchar_t);
        if (length > size - used || length > STRING_LIMIT * unit)
            return -EBADMSG;
        out->values[i].string.bytes = data + used;
        used += length;
    }
    return size - used < 8 ? 0 : -EBADMSG;
}

static void append_printf(struct text *out, const char *specification, ...) {
    va_list list;
    va_start(list, specification);
    text_vprintf(out, specification, list);
    va_end(list);
}

/* Wide characters become UTF-8, whatever locale the reader runs in. */
static locale_t utf8_locale(void) {
    static locale_t locale;
    if (!locale)
        locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    return locale;
}

static void append_string(struct text *out, const char *specification, int width, int precision,
                          const union argument *value) {
    wchar_t terminated[STRING_LIMIT + 2];
    size_t length = value->string.slot & STRING_LENGTH_MASK;
    memcpy(terminated, value->string.bytes, length);
    memset((char *)terminated + length, 0, 2 * sizeof(wchar_t));
    append_printf(out, specification, width, precision,
                  value->string.slot & STRING_NULL ? NULL : terminated);
    if (value->string.slot & STRING_CUT)
        text_append(out, CUT_MARK);
}

/* Nothing wider than `out` can show, and printf would spend seconds on the padding. */
static int resolve(struct amount amount, const struct decoded_arguments *arguments, int absent,
                   size_t limit) {
    int value = amount.value < 0 ? absent : amount.value;
    if (amount.argument >= 0)
        value = arguments->values[amount.argument].int_value;
    if (llabs(value) > (long long)limit)
        return value < 0 ? -(int)limit : (int)limit;
    return value;
}

/* The commonest conversions, at a fifth of printf's cost. False for any other. */
static bool append_plain_integer(struct text *out, const struct conversion *conversion,
                                 const struct decoded_arguments *arguments) {
    bool is_signed = conversion->letter == 'd' || conversion->letter == 'i';
    if ((!is_signed && conversion->letter != 'u') || *conversion->flags ||
        *conversion->length == 'h')
        return false;
    const union argument *stored = &arguments->values[conversion->argument];
    int64_t value = conversion->kind == ARGUMENT_LONG ? stored->long_value
                    : is_signed                       ? stored->int_value
                                                      : (int64_t)(uint32_t)stored->int_value;
    if (is_signed && value < 0)
        text_append(out, "-");
    text_append_number(out, is_signed && value < 0 ? -(uint64_t)value : (uint64_t)value, 10, 1);
    return true;
}

/* %f exactly as printf has it, at a tenth of the cost. False for what 128 bits cannot hold. */
static bool append_plain_double(struct text *out, double value, int precision) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    int shift = 1075 - (int)(bits >> 52 & 0x7ff);
    if (shift < 1 || shift > 127 || precision > 18)
        return false;
    uint64_t scale = 1;
    for (int i = 0; i < precision; i++)
        scale *= 10;
    __uint128_t scaled =
        (__uint128_t)((bits & ((UINT64_C(1) << 52) - 1)) | UINT64_C(1) << 52) * scale;
    __uint128_t rounded = scaled >> shift;
    __uint128_t rest = scaled - (rounded << shift);
    __uint128_t half = (__uint128_t)1 << (shift - 1);
    rounded += rest > half || (rest == half && rounded & 1);
    if (rounded > UINT64_MAX)
        return false;
    if (bits >> 63)
        text_append(out, "-");
    text_append_number(out, (uint64_t)rounded / scale, 10, 1);
    if (precision) {
        text_append(out, ".");
        text_append_number(out, (uint64_t)rounded % scale, 10, (unsigned)precision);
    }
    return true;
}

static void append_conversion(struct text *out, const struct conversion *conversion,
                              const struct decoded_arguments *arguments) {
    int width = resolve(conversion->width, arguments, 0, out->size);
    int precision = resolve(conversion->precision, arguments, -1, out->size);
    if (!width && precision < 0 && append_plain_integer(out, conversion, arguments))
        return;
    if (!width && conversion->letter == 'f' && conversion->kind == ARGUMENT_DOUBLE &&
        !*conversion->flags &&
        append_plain_double(out, arguments->values[conversion->argument].double_value,
                            precision < 0 ? 6 : precision))
        return;
    char specification[20] = "%";
    char *end =
        stpcpy(stpcpy(stpcpy(specification + 1, conversion->flags), "*.*"), conversion->length);
    *end = conversion->letter;
    if (conversion->kind == ARGUMENT_NONE) {
        errno = arguments->saved_errno;
        append_printf(out, specification, width, precision);
        return;
    }

    const union argument *value = &arguments->values[conversion->argument];
    bool wide = strcmp(conversion->length, "l") == 0;
    locale_t previous = wide ? uselocale(utf8_locale()) : (locale_t)0;
    if (conversion->kind == ARGUMENT_INT)
        append_printf(out, specification, width, precision, value->int_value);
    else if (conversion->kind == ARGUMENT_LONG)
        append_printf(out, specification, width, precision, value->long_value);
    else if (conversion->kind == ARGUMENT_DOUBLE)
        append_printf(out, specification, width, precision, value->double_value);
    else if (conversion->kind == ARGUMENT_LONG_DOUBLE)
        append_printf(out, specification, width, precision, value->long_double_value);
    else
        append_string(out, specification, width, precision, value);
    if (wide)
        uselocale(previous);
}

int decode_message(struct text *out, const char *format, const void *arguments, size_t size) {
    struct format_plan plan;
    format_plan_init(&plan, format);
    if (plan.refusal) {
        text_append_refused_format(out, format, plan.refusal);
        return 0;
    }
    struct decoded_arguments decoded = {.saved_errno = 0};
    int result = unpack(&decoded, &plan, arguments, size);
    if (result < 0)
        return result;

    struct format_scanner scanner = {.next = format};
    while (!out->cut) {
        const char *percent = strchrnul(scanner.next, '%');
        text_append_bytes(out, scanner.next, (size_t)(percent - scanner.next));
        scanner.next = percent;
        struct conversion conversion;
        if (!*percent || format_scan_conversion(&scanner, &conversion))
            break;
        if (conversion.letter == '%')
            text_append(out, "%");
        else
            append_conversion(out, &conversion, &decoded);
    }
    return 0;
}
