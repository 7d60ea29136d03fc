#include "collectord/analysis/host_list.h"

#include <limits.h>

#include "collectord/base/memory.h"

#define DIGITS "0123456789"
#define DIGITS_MAX 9
#define NAMED_MAX 4

/* NOLINTNEXTLINE(misc-no-recursion): once for each bracket, and a name's length is bounded */
static bool add_names(struct host_list *list, const char *head, const char *rest) {
    size_t plain = strcspn(rest, "[");
    const char *close = strchr(rest + plain, ']');
    if (list->count == HOST_LIST_MAX || strlen(head) + plain > HOST_NAME_MAX)
        return false;
    if (!rest[plain]) {
        *array_push(list->names, list->count) = concat(head, rest, NULL);
        return true;
    }
    for (const char *at = rest + plain + 1; close && at <= close;) {
        /* The first number's width is kept, as in 08-11. */
        size_t width = strspn(at, DIGITS);
        const char *second = at[width] == '-' ? at + width + 1 : at;
        size_t second_width = strspn(second, DIGITS);
        long first = strtol(at, NULL, 10);
        long last = strtol(second, NULL, 10);
        at = second + second_width;
        if (!width || !second_width || width > DIGITS_MAX || second_width > DIGITS_MAX ||
            last < first || (*at != ',' && at != close))
            return false;
        at++;
        for (long number = first; number <= last; number++) {
            auto_free char *longer =
                string_printf("%s%.*s%0*ld", head, (int)plain, rest, (int)width, number);
            if (!add_names(list, longer, close + 1))
                return false;
        }
    }
    return close;
}

struct host_list host_list_parse(const char *text) {
    struct host_list list = {0};
    while (*text) {
        size_t length = 0;
        for (bool is_inside = false; text[length] && (is_inside || text[length] != ','); length++)
            is_inside = text[length] == '[' || (is_inside && text[length] != ']');
        auto_free char *pattern = xstrndup(text, length);
        if (!length || !add_names(&list, "", pattern)) {
            host_list_done(&list);
            break;
        }
        text += length + (text[length] == ',');
    }
    return list;
}

char *host_list_text(const struct host_list *list) {
    char *text = xstrdup("");
    for (size_t i = 0; i < min_size(list->count, NAMED_MAX); i++)
        text = reconcat(text, text, i ? ", " : "", list->names[i], NULL);
    if (list->count <= NAMED_MAX)
        return text;
    auto_free char *first = text;
    return string_printf("%s and %zu more hosts", first, list->count - NAMED_MAX);
}

void host_list_done(struct host_list *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->names[i]);
    free(list->names);
    *list = (struct host_list){0};
}
