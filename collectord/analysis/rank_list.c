#include "collectord/analysis/rank_list.h"
#include "collectord/base/memory.h"

#define PHRASE_WIDTH 28

void rank_list_add(struct rank_list *list, int32_t rank) {
    *array_push(list->ranks, list->count) = rank;
}

static int compare_ranks(const void *a, const void *b) {
    return COMPARE(*(const int32_t *)a, *(const int32_t *)b);
}

void rank_list_sort(struct rank_list *list) {
    if (list->count)
        qsort(list->ranks, list->count, sizeof *list->ranks, compare_ranks);
}

void rank_list_done(struct rank_list *list) {
    free(list->ranks);
    *list = (struct rank_list){0};
}

char *rank_list_text(const struct rank_list *list, size_t width) {
    char *text = xstrdup("");
    for (size_t first = 0, last; first < list->count; first = last + 1) {
        for (last = first;
             last + 1 < list->count && list->ranks[last + 1] == list->ranks[last] + 1;)
            last++;
        bool is_full = strlen(text) >= width;
        auto_free char *part = is_full ? string_printf("... (%zu in all)", list->count)
                               : first == last
                                   ? string_printf("%d", list->ranks[first])
                                   : string_printf("%d-%d", list->ranks[first], list->ranks[last]);
        text = reconcat(text, text, first ? "," : "", part, NULL);
        if (is_full)
            break;
    }
    return text;
}

char *rank_list_phrase(const struct rank_list *list) {
    auto_free char *text = rank_list_text(list, PHRASE_WIDTH);
    return concat(list->count == 1 ? "rank " : "ranks ", text, NULL);
}
