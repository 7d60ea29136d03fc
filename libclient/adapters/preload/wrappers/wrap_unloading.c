/* Notes where a library lay that dlclose() has taken away. */
#include <link.h>

#include "libclient/adapters/preload/next.h"
#include "libclient/adapters/preload/preload.h"
#include "libclient/crash/unloaded.h"

/* The library, and those loaded after it, which may be what it needs. */
#define CANDIDATES_MAX 8

struct candidates {
    const struct link_map *first;
    struct unloaded_library libraries[CANDIDATES_MAX];
    size_t count;
};

int wrap_dlclose(void *handle) WRAPPER(dlclose);

static int add_candidate(struct dl_phdr_info *object, size_t size, void *context) {
    (void)size;
    struct candidates *candidates = context;
    if (!candidates->count && object->dlpi_name != candidates->first->l_name)
        return 0;
    struct unloaded_library *library = &candidates->libraries[candidates->count++];
    library->start = library->end = object->dlpi_addr;
    for (const Elf64_Phdr *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum;
         part++)
        if (part->p_type == PT_LOAD)
            library->end = object->dlpi_addr + part->p_vaddr + part->p_memsz;
    copy_string(library->name, sizeof library->name, path_base(object->dlpi_name));
    return candidates->count == CANDIDATES_MAX;
}

static int drop_if_loaded(struct dl_phdr_info *object, size_t size, void *context) {
    (void)size;
    struct candidates *candidates = context;
    for (size_t i = 0; i < candidates->count; i++)
        if (candidates->libraries[i].start == object->dlpi_addr)
            candidates->libraries[i].end = 0;
    return 0;
}

int wrap_dlclose(void *handle) {
    struct candidates candidates = {.first = handle};
    if (preload_is_on && handle)
        dl_iterate_phdr(add_candidate, &candidates);
    int result = NEXT(dlclose)(handle);
    if (candidates.count)
        dl_iterate_phdr(drop_if_loaded, &candidates);
    for (size_t i = 0; i < candidates.count; i++)
        if (candidates.libraries[i].end)
            unloaded_add(&candidates.libraries[i]);
    return result;
}
