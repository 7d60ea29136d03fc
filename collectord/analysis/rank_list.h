/* Ranks in rising order, and their short form, "0-1,3-511". */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct rank_list {
    int32_t *ranks;
    size_t count;
};

void rank_list_add(struct rank_list *list, int32_t rank);
void rank_list_sort(struct rank_list *list);
void rank_list_done(struct rank_list *list);

/* Past about `width` it ends in "... (N in all)". The caller frees it. */
char *rank_list_text(const struct rank_list *list, size_t width);
/* "rank 2", "ranks 0-1,3". The caller frees it. */
char *rank_list_phrase(const struct rank_list *list);
