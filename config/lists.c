#include "config/lists.h"

#include <strings.h>

#include "config/nearest.h"
#include "config/reasons.h"
#include "shm/base/util.h"

#define SEPARATORS " \t,"
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"
#define ALL_REASONS ((1U << REASON_COUNT) - 1)

bool means_none(const char *value) {
    return strcasecmp(value, "none") == 0 || strcasecmp(value, "off") == 0;
}

static bool next_name(const char **rest, char name[ENVIRONMENT_LIST_SIZE]) {
    const char *start = *rest + strspn(*rest, SEPARATORS);
    size_t length = strcspn(start, SEPARATORS);
    copy_string(name, min_size(length + 1, ENVIRONMENT_LIST_SIZE), start);
    *rest = start + length;
    return length > 0;
}

__attribute__((format(printf, 2, 3))) static bool refuse(struct text *problem, const char *format,
                                                         ...) {
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(problem, format, arguments);
    va_end(arguments);
    return false;
}

bool parse_reasons(const char *value, uint32_t *bits, struct text *problem) {
    *bits = 0;
    if (means_none(value))
        return true;
    for (char name[ENVIRONMENT_LIST_SIZE]; next_name(&value, name);) {
        struct nearest nearest = {.typed = name};
        uint32_t meant = ALL_REASONS;
        nearest_offer(&nearest, "all");
        for (int reason = 0; reason < REASON_COUNT; reason++)
            if (nearest_offer(&nearest, reason_names[reason]))
                meant = 1U << reason;
        if (nearest.distance)
            return refuse(problem, "unknown reason '%.64s'; the nearest is '%s'", name,
                          nearest.name);
        *bits |= meant;
    }
    return *bits || refuse(problem, "expected all, none, or reasons such as crash, oom");
}

void text_append_reasons(struct text *text, uint32_t bits) {
    if (bits == ALL_REASONS || !bits) {
        text_append(text, bits ? "all" : "none");
        return;
    }
    const char *separator = "";
    for (int reason = 0; reason < REASON_COUNT; reason++) {
        if (bits & 1U << reason) {
            text_append(text, separator);
            text_append(text, reason_names[reason]);
            separator = " ";
        }
    }
}

static bool is_variable_pattern(const char *name) {
    const char *rest = name + strspn(name, NAME_CHARACTERS);
    return strcmp(rest, "") == 0 || strcmp(rest, "*") == 0;
}

bool parse_environment_list(const char *value, char list[ENVIRONMENT_LIST_SIZE],
                            struct text *problem) {
    struct text names = text_over(list, ENVIRONMENT_LIST_SIZE);
    if (means_none(value))
        return true;
    for (char name[ENVIRONMENT_LIST_SIZE]; next_name(&value, name);) {
        if (means_none(name) || strcasecmp(name, "all") == 0)
            return refuse(problem, "expected names of variables, or none by itself");
        if (!is_variable_pattern(name))
            return refuse(problem,
                          "'%.64s' is no variable's name; expected letters, digits and _, with "
                          "* only at the end",
                          name);
        text_append(&names, names.length ? " " : "");
        text_append(&names, name);
    }
    if (names.cut || names.length == ENVIRONMENT_LIST_SIZE - 1)
        return refuse(problem, "the list is too long; a name such as NCCL_* stands for many");
    return true;
}
