#include "shm/format/encode.h"

#include <wchar.h>

#include "shm/base/util.h"
#include "shm/format/record.h"

static void fetch_arguments(struct encoding *encoding, va_list list) {
    const struct format_plan *plan = encoding->plan;
    for (unsigned i = 0; i < plan->count; i++) {
        union argument *argument = &encoding->arguments[i];
        if (plan->kinds[i] == ARGUMENT_INT)
            argument->int_value = va_arg(list, int);
        else if (plan->kinds[i] == ARGUMENT_LONG)
            argument->long_value = va_arg(list, int64_t);
        else if (plan->kinds[i] == ARGUMENT_DOUBLE)
            argument->double_value = va_arg(list, double);
        else if (plan->kinds[i] == ARGUMENT_LONG_DOUBLE)
            argument->long_double_value = va_arg(list, long double);
        else
            argument->string.bytes = va_arg(list, const void *);
    }
}

/* The most characters of string argument `index` that printf would read. */
static size_t readable_length(const struct encoding *encoding, const char *format, unsigned index) {
    if (!encoding->plan->bounds_strings)
        return SIZE_MAX;
    size_t longest = 0;
    struct format_scanner scanner = {.next = format};
    struct conversion conversion;
    while ((scanner.next = strchr(scanner.next, '%')) &&
           !format_scan_conversion(&scanner, &conversion)) {
        if (conversion.argument != (int)index)
            continue;
        int precision = conversion.precision.argument < 0
                            ? conversion.precision.value
                            : encoding->arguments[conversion.precision.argument].int_value;
        if (precision < 0)
            return SIZE_MAX;
        if ((size_t)precision > longest)
            longest = (size_t)precision;
    }
    return longest;
}

static uint32_t measure_string(const void *bytes, bool wide, size_t readable, size_t limit) {
    if (!bytes)
        return STRING_NULL;
    size_t bound = min_size(readable, limit + 1);
    size_t length = wide ? wcsnlen(bytes, bound) : strnlen(bytes, bound);
    uint32_t size = (uint32_t)(min_size(length, limit) * (wide ? sizeof(wchar_t) : 1));
    return length > limit ? size | STRING_CUT : size;
}

static size_t measure(struct encoding *encoding, const char *format, size_t string_limit) {
    const struct format_plan *plan = encoding->plan;
    size_t size = plan->uses_errno ? sizeof(int32_t) : 0;
    for (unsigned i = 0; i < plan->count; i++) {
        size += argument_slot_size(plan->kinds[i]);
        if (!argument_is_string(plan->kinds[i]))
            continue;
        union argument *argument = &encoding->arguments[i];
        argument->string.slot =
            measure_string(argument->string.bytes, plan->kinds[i] == ARGUMENT_WIDE_STRING,
                           readable_length(encoding, format, i), string_limit);
        size += argument->string.slot & STRING_LENGTH_MASK;
    }
    return size;
}

void encoding_init(struct encoding *encoding, const struct format_plan *plan, const char *format,
                   va_list arguments, int saved_errno, size_t room) {
    encoding->plan = plan;
    encoding->saved_errno = saved_errno;
    fetch_arguments(encoding, arguments);
    size_t limit = STRING_LIMIT;
    while ((encoding->size = measure(encoding, format, limit)) > room && limit > 0)
        limit /= 2;
}

void encoding_write(const struct encoding *encoding, char *out) {
    const struct format_plan *plan = encoding->plan;
    for (unsigned i = 0; i < plan->count; i++) {
        size_t size = argument_slot_size(plan->kinds[i]);
        /* Constant sizes compile to single stores. */
        if (size == 4)
            memcpy(out, &encoding->arguments[i], 4);
        else if (size == 8)
            memcpy(out, &encoding->arguments[i], 8);
        else
            memcpy(out, &encoding->arguments[i], 16);
        out += size;
    }
    if (plan->uses_errno)
        out = mempcpy(out, &encoding->saved_errno, sizeof(int32_t));
    for (unsigned i = 0; i < plan->count; i++) {
        const union argument *argument = &encoding->arguments[i];
        if (argument_is_string(plan->kinds[i]) && argument->string.bytes)
            out = mempcpy(out, argument->string.bytes, argument->string.slot & STRING_LENGTH_MASK);
    }
}
