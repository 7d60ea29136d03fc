#include "collectord/base/string_index.h"

#include <libiberty/hashtab.h>
#include <string.h>

#include "collectord/base/memory.h"

/* The table holds pointers to `string`, so that a plain string serves as the key. */
struct entry {
    size_t number;
    char string[];
};

static struct entry *entry_of(void *string) {
    return (struct entry *)((char *)string - offsetof(struct entry, string));
}

static void free_entry(void *string) {
    free(entry_of(string));
}

static int strings_are_equal(const void *a, const void *b) {
    return strcmp(a, b) == 0;
}

size_t string_index_add(struct string_index *index, const char *string) {
    if (!index->table)
        index->table =
            htab_create_alloc(0, htab_hash_string, strings_are_equal, free_entry, xcalloc, free);
    void **slot = htab_find_slot(index->table, string, INSERT);
    if (!*slot) {
        size_t size = strlen(string) + 1;
        struct entry *entry = xmalloc(sizeof *entry + size);
        entry->number = index->count++;
        *slot = memcpy(entry->string, string, size);
    }
    return entry_of(*slot)->number;
}

bool string_index_find(const struct string_index *index, const char *string, size_t *number) {
    void *found = index->table ? htab_find(index->table, string) : NULL;
    if (found && number)
        *number = entry_of(found)->number;
    return found;
}

void string_index_done(struct string_index *index) {
    if (index->table)
        htab_delete(index->table);
    *index = (struct string_index){0};
}
