#include "shm/format/format.h"

#include <limits.h>
#include <string.h>

#include "shm/base/util.h"

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* Unrolled, it costs a fraction of a call to strchr(), and a reader comes here for each record. */
static inline bool is_among(char c, const char *set) {
    bool found = false;
#pragma GCC unroll 8
    for (size_t i = 0; i < strlen(set); i++)
        found |= c == set[i];
    return found;
}

static int scan_number(const char **text) {
    int64_t value = 0;
    for (; is_digit(**text); (*text)++)
        if ((value = value * 10 + (**text - '0')) > INT_MAX)
            value = INT_MAX;
    return (int)value;
}

/* "N$" gives N - 1; anything else gives -1 and is left unread. */
static int scan_position(struct format_scanner *scanner) {
    const char *end = scanner->next;
    int position = scan_number(&end);
    if (position == 0 || *end != '$')
        return -1;
    scanner->next = end + 1;
    scanner->positional = true;
    return position - 1;
}

static struct amount scan_amount(struct format_scanner *scanner) {
    struct amount amount = {-1, -1};
    if (*scanner->next == '*') {
        scanner->next++;
        amount.argument = scan_position(scanner);
        if (amount.argument < 0)
            amount.argument = scanner->next_argument++;
    } else if (is_digit(*scanner->next)) {
        amount.value = scan_number(&scanner->next);
    }
    return amount;
}

struct length_modifier {
    char written[5];
    char for_integers[3];
    bool wide;        /* %s and %c take wchar_t */
    bool long_double; /* as glibc reads it on 64-bit machines */
};

static const struct length_modifier *scan_length(struct format_scanner *scanner) {
    static const struct length_modifier modifiers[] = {
        {"hh", "hh", false, false},   {"h", "h", false, false},     {"ll", "ll", true, true},
        {"l", "ll", true, false},     {"L", "ll", true, true},      {"q", "ll", true, true},
        {"j", "ll", true, false},     {"z", "ll", true, false},     {"Z", "ll", true, false},
        {"t", "ll", true, false},     {"w8", "hh", false, false},   {"w16", "h", false, false},
        {"w32", "", false, false},    {"w64", "ll", false, false},  {"wf8", "hh", false, false},
        {"wf16", "ll", false, false}, {"wf32", "ll", false, false}, {"wf64", "ll", false, false},
    };
    static const struct length_modifier none = {"", "", false, false};
    for (size_t i = 0; !is_among(*scanner->next, "dusfgxp") && i < ARRAY_SIZE(modifiers); i++) {
        const char *written = modifiers[i].written;
        if (*scanner->next == *written && strncmp(scanner->next, written, strlen(written)) == 0) {
            scanner->next += strlen(written);
            return &modifiers[i];
        }
    }
    return &none;
}

static const char *classify(struct conversion *out, const struct length_modifier *modifier) {
    char letter = out->letter;
    bool wide = modifier->wide || letter == 'S' || letter == 'C';
    if (letter == '\0')
        return "it ends inside a conversion";
    if (is_among(letter, "diouxXbB")) {
        out->length = modifier->for_integers;
        out->kind = out->length[0] == 'l' ? ARGUMENT_LONG : ARGUMENT_INT;
    } else if (letter == 's' || letter == 'S') {
        out->letter = 's';
        out->length = wide ? "l" : "";
        out->kind = wide ? ARGUMENT_WIDE_STRING : ARGUMENT_STRING;
    } else if (is_among(letter, "eEfFgGaA")) {
        out->length = modifier->long_double ? "L" : "";
        out->kind = modifier->long_double ? ARGUMENT_LONG_DOUBLE : ARGUMENT_DOUBLE;
    } else if (letter == 'c' || letter == 'C') {
        out->letter = 'c';
        out->length = wide ? "l" : "";
        out->kind = ARGUMENT_INT;
    } else if (letter == 'p') {
        out->kind = ARGUMENT_LONG;
    } else if (letter == 'n') {
        return "%n is not allowed";
    } else if (letter != 'm' && letter != '%') {
        return "unknown conversion";
    }
    return NULL;
}

const char *format_scan_conversion(struct format_scanner *scanner, struct conversion *out) {
    *out = (struct conversion){.precision = {-1, -1}, .length = ""};
    scanner->next++;
    out->argument = scan_position(scanner);

    for (size_t count = 0; is_among(*scanner->next, "-+ #0'I"); scanner->next++)
        if (!strchr(out->flags, *scanner->next))
            out->flags[count++] = *scanner->next;
    out->width = scan_amount(scanner);
    if (*scanner->next == '.') {
        scanner->next++;
        out->precision = scan_amount(scanner);
        if (out->precision.value < 0 && out->precision.argument < 0)
            out->precision.value = 0;
    }

    const struct length_modifier *modifier = scan_length(scanner);
    out->letter = *scanner->next;
    const char *refusal = classify(out, modifier);
    if (refusal)
        return refusal;
    scanner->next++;
    if (out->kind == ARGUMENT_NONE)
        out->argument = -1;
    else if (out->argument < 0)
        out->argument = scanner->next_argument++;
    if (scanner->positional && scanner->next_argument > 0)
        return "it mixes numbered and unnumbered arguments";
    return NULL;
}

static void plan_argument(struct format_plan *plan, int index, enum argument_kind kind) {
    if (index < 0)
        return;
    if (index >= FORMAT_ARGUMENTS_MAX) {
        plan->refusal = "more than 32 arguments";
        return;
    }
    if (plan->kinds[index] != ARGUMENT_NONE && plan->kinds[index] != kind)
        plan->refusal = "one argument has two types";
    plan->kinds[index] = kind;
    if ((unsigned)index >= plan->count)
        plan->count = (unsigned)index + 1;
}

void format_plan_init(struct format_plan *plan, const char *format) {
    *plan = (struct format_plan){0};
    if (strnlen(format, FORMAT_LENGTH_MAX + 1) > FORMAT_LENGTH_MAX)
        plan->refusal = "longer than 4096 bytes";

    struct format_scanner scanner = {.next = format};
    while (!plan->refusal && (scanner.next = strchr(scanner.next, '%'))) {
        struct conversion conversion;
        if ((plan->refusal = format_scan_conversion(&scanner, &conversion)))
            break;
        plan_argument(plan, conversion.width.argument, ARGUMENT_INT);
        plan_argument(plan, conversion.precision.argument, ARGUMENT_INT);
        plan_argument(plan, conversion.argument, conversion.kind);
        plan->uses_errno |= conversion.letter == 'm';
        plan->bounds_strings |= conversion.letter == 's' && (conversion.precision.value >= 0 ||
                                                             conversion.precision.argument >= 0);
    }
    for (unsigned i = 0; i < plan->count && !plan->refusal; i++)
        if (plan->kinds[i] == ARGUMENT_NONE)
            plan->refusal = "a numbered argument is left out";
    if (plan->refusal)
        *plan = (struct format_plan){.refusal = plan->refusal};
}
