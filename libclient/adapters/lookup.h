/*
 * Finds a symbol by reading the loaded objects' own tables. dlsym() takes the loader's lock and may
 * allocate, and a thread that has crashed may hold either lock for ever. This takes none, so it is
 * async-signal-safe. Unlike dlsym(), it also reaches a library that a plug-in has loaded for
 * itself, as Python's modules do.
 */
#pragma once

#include <link.h>

#include "shm/base/util.h"

#define VERSION_IS_HIDDEN 0x8000

static inline const void *object_table(const struct link_map *object, int64_t tag) {
    const Elf64_Dyn *entry = object->l_ld;
    while (entry && entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    if (!entry || entry->d_tag != tag)
        return NULL;
    /* glibc has added the load address, unless the section is read-only. */
    uintptr_t address = entry->d_un.d_ptr;
    return (const void *)(address < object->l_addr ? address + object->l_addr : address);
}

/* Not strcmp(), which a sanitizer has yet to connect to libc's while it calls dlsym(). */
static inline bool is_same_symbol(const char *a, const char *b) {
    while (*a && *a == *b)
        a++, b++;
    return *a == *b;
}

/* The address of that entry of the symbol table, if it is the default definition of `name`. */
static inline void *object_definition(const struct link_map *object, uint32_t index,
                                      const char *name) {
    const Elf64_Sym *symbol = (const Elf64_Sym *)object_table(object, DT_SYMTAB) + index;
    const char *names = object_table(object, DT_STRTAB);
    const Elf64_Versym *versions = object_table(object, DT_VERSYM);
    if (symbol->st_shndx == SHN_UNDEF || (versions && (versions[index] & VERSION_IS_HIDDEN)) ||
        !is_same_symbol(names + symbol->st_name, name))
        return NULL;
    return (void *)(object->l_addr + symbol->st_value);
}

/* Counts of buckets, unhashed symbols and filter words, a shift, the filter, buckets and hashes. */
static inline void *object_search_gnu(const struct link_map *object, const uint32_t *table,
                                      const char *name) {
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (unsigned char)*at;
    const uint32_t *buckets = table + 4 + 2 * (size_t)table[2];
    for (uint32_t index = table[0] ? buckets[hash % table[0]] : 0; index; index++) {
        uint32_t entry = buckets[table[0] + index - table[1]];
        void *found = (entry | 1) == (hash | 1) ? object_definition(object, index, name) : NULL;
        if (found || (entry & 1))
            return found;
    }
    return NULL;
}

static inline void *object_search(const struct link_map *object, const char *name) {
    const uint32_t *table = object_table(object, DT_GNU_HASH);
    if (table)
        return object_search_gnu(object, table, name);
    /* The older table is rare, and its second word is the number of symbols. */
    table = object_table(object, DT_HASH);
    void *found = NULL;
    for (uint32_t index = 1; table && !found && index < table[1]; index++)
        found = object_definition(object, index, name);
    return found;
}

static inline void *lookup_from(const struct link_map *object, const char *name) {
    void *found = NULL;
    for (; object && !found; object = load_acquire(&object->l_next))
        found = object_search(object, name);
    return found;
}

/* The first definition in the process, or NULL. */
static inline void *lookup_first(const char *name) {
    return lookup_from(_r_debug.r_map, name);
}

/* The first in an object that was loaded after the caller's, or NULL. */
static inline void *lookup_next(const char *name) {
    const struct link_map *own = _r_debug.r_map;
    while (own && own->l_ld != _DYNAMIC)
        own = own->l_next;
    return own ? lookup_from(own->l_next, name) : NULL;
}

struct library_search {
    const char *prefix;
    size_t skipped;
    const char *path;
};

/* Finds a library by the start of its file name. For dl_iterate_phdr(), which does lock. */
static inline int find_library(struct dl_phdr_info *object, size_t size, void *context) {
    (void)size;
    struct library_search *search = context;
    search->path = object->dlpi_name;
    return starts_with(path_base(search->path), search->prefix) && search->skipped-- == 0;
}
