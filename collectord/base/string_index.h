/* Numbers distinct strings from 0, in the order of their first use. With an array it is a map. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Starts as zeros. */
struct string_index {
    struct htab *table;
    size_t count;
};

/* Returns the string's number, which for a new string is the count before the call. */
size_t string_index_add(struct string_index *index, const char *string);
/* `number` may be NULL. */
bool string_index_find(const struct string_index *index, const char *string, size_t *number);
void string_index_done(struct string_index *index);
