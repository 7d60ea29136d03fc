#include "config/units.h"

#include <stdbool.h>
#include <stdlib.h>
#include <strings.h>

#include "shm/base/util.h"

#define DIGITS "0123456789"

struct unit {
    const char *names[6];
    uint64_t factor;
};

/* As in systemd and Slurm, every size unit is a power of 1024. */
static const struct unit size_units[] = {
    {{"B", "byte", "bytes"}, 1},
    {{"K", "kb", "kib"}, UINT64_C(1) << 10},
    {{"M", "mb", "mib"}, UINT64_C(1) << 20},
    {{"G", "gb", "gib"}, UINT64_C(1) << 30},
    {{"T", "tb", "tib"}, UINT64_C(1) << 40},
    {{NULL}, 0},
};

static const struct unit duration_units[] = {
    {{"ms", "msec", "millisecond", "milliseconds"}, 1},
    {{"s", "sec", "secs", "second", "seconds"}, 1000},
    {{"min", "mins", "minute", "minutes"}, 60000},
    {{"h", "hr", "hrs", "hour", "hours"}, 3600000},
    {{"d", "day", "days"}, 86400000},
    {{"w", "week", "weeks"}, 604800000},
    {{NULL}, 0},
};

static const struct unit no_units[] = {{{""}, 1}, {{NULL}, 0}};

static uint64_t find_factor(const struct unit *units, const char *name) {
    for (; units->factor; units++)
        for (size_t i = 0; i < ARRAY_SIZE(units->names) && units->names[i]; i++)
            if (strcasecmp(name, units->names[i]) == 0)
                return units->factor;
    return 0;
}

static const char *unit_of(const char *text) {
    text += strspn(text, DIGITS);
    if (*text == '.')
        text += 1 + strspn(text + 1, DIGITS);
    return text + strspn(text, " \t");
}

static const char *parse(const char *text, const struct unit *units, const char *expected,
                         uint64_t *out) {
    if (strchr(text, ','))
        return "a comma is ambiguous; write 1.5 or 1500";
    const char *unit = unit_of(text);
    uint64_t factor = find_factor(units, unit);
    double number = strtod(text, NULL);
    if (!strspn(text, DIGITS) || (!factor && (*unit || number != 0)))
        return expected;
    if (number * (double)factor >= 0x1p62)
        return "too large";
    *out = (uint64_t)(number * (double)factor + 0.5);
    return NULL;
}

const char *parse_size(const char *text, uint64_t *bytes) {
    return parse(text, size_units, "expected a size with its unit, such as 500M or 10G", bytes);
}

const char *parse_duration(const char *text, uint64_t *milliseconds) {
    if (strcasecmp(unit_of(text), "m") == 0)
        return "'m' could be minutes or months; write min, or days";
    return parse(text, duration_units,
                 "expected a duration with its unit, such as 5s, 90min or 14d", milliseconds);
}

const char *parse_count(const char *text, uint64_t *count) {
    const char *expected = "expected a whole number";
    return strchr(text, '.') ? expected : parse(text, no_units, expected, count);
}

static void append(struct text *text, const struct unit *units, uint64_t value) {
    uint64_t number = value;
    const char *name = "";
    for (; value && units->factor; units++) {
        if (value % units->factor == 0) {
            number = value / units->factor;
            name = units->names[0];
        }
    }
    text_append_number(text, number, 10, 1);
    text_append(text, name);
}

void text_append_size(struct text *text, uint64_t bytes) {
    append(text, size_units, bytes);
}

void text_append_duration(struct text *text, uint64_t milliseconds) {
    append(text, duration_units, milliseconds);
}
