#include "collectord/store/secrets/secret_text.h"

#include <string.h>
#include <strings.h>

#include "shm/base/util.h"
#include "shm/format/record.h"

#define RANDOM_RUN_MIN 16

size_t run_length(const char *at, const char *others, size_t limit) {
    size_t length = 0;
    while (length < limit && (is_alphanumeric(at[length]) || is_one_of(at[length], others)))
        length++;
    return length;
}

bool list_has(const char *list, const char *word, size_t length) {
    while (*list) {
        size_t each = strcspn(list, " ");
        if (each == length && strncasecmp(list, word, length) == 0)
            return true;
        list += each + (list[each] == ' ');
    }
    return false;
}

size_t control_length(const char *at) {
    if (*at != '\\')
        return *at && (unsigned char)*at < ' ';
    if (at[1] == 'x' && is_one_of(at[2], "01") && is_one_of(at[3], DIGITS "abcdef"))
        return strlen("\\x0a");
    return is_one_of(at[1], "nrt") ? strlen("\\n") : 0;
}

bool is_line_end(const char *at) {
    return !*at || *at == '\n' || *at == '\r' ||
           (*at == '\\' && (starts_with(at, "\\x0a") || starts_with(at, "\\x0d")));
}

bool is_cut_at(const char *at) {
    /* A command line ends in dots, which follow the quote of its last word. */
    return (*at == '[' && starts_with(at, CUT_MARK)) || (*at == '.' && strcmp(at, "...") == 0) ||
           (*at == '\'' && strcmp(at, "'...") == 0);
}

static bool run_looks_random(const char *run, size_t length) {
    size_t digit_edges = 0;
    size_t case_edges = 0;
    for (size_t i = 1; i < length; i++) {
        if (is_digit(run[i]) != is_digit(run[i - 1]))
            digit_edges++;
        else if (is_upper(run[i]) != is_upper(run[i - 1]))
            case_edges++;
    }
    /* Random letters change case at every second step, and CamelCase at about every third. */
    return length >= RANDOM_RUN_MIN && !starts_with(run, "0x") &&
           (digit_edges >= 4 || 5 * (digit_edges + case_edges) > 2 * length);
}

static bool is_uuid(const char *start, const char *end) {
    return end - start == 36 && start[8] == '-' && start[13] == '-' && start[18] == '-' &&
           start[23] == '-' && run_length(start, "-", 36) == 36;
}

bool looks_random(const char *start, const char *end) {
    for (const char *at = start; at < end; at++) {
        size_t length = run_length(at, "+", (size_t)(end - at));
        if (run_looks_random(at, length))
            return true;
        at += length;
    }
    return is_uuid(start, end);
}
