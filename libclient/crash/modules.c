#include "libclient/crash/modules.h"

#include <link.h>
#include <sys/auxv.h>

#include "libclient/core/memory.h"
#include "shm/base/elf_image.h"
#include "shm/base/util.h"

#define MODULE_COUNT_MAX 4096
#define PATH_SIZE_MAX 1024

struct listing {
    char *out;
    size_t size;
    size_t used;
    struct memory_window window;
};

/* Read early: a buffer overrun may overwrite the auxiliary vector, which is on the stack. */
static uint64_t executable_address;

/* The executable has no path here: the segment's header has it. */
static void add_module(struct listing *listing, uint64_t address, uint64_t path_address) {
    struct module_entry *entry = (struct module_entry *)(listing->out + listing->used);
    if (listing->size - listing->used < sizeof *entry + PATH_SIZE_MAX + 8 ||
        !elf_image_describe(memory_read, &listing->window, address, entry))
        return;
    char *path = (char *)(entry + 1);
    size_t length = strnlen(path, memory_copy(path_address, path, PATH_SIZE_MAX));
    memset(path + length, 0, PATH_SIZE_MAX + 1 - length);
    entry->size = (uint32_t)round_up(sizeof *entry + length + 1, 8);
    listing->used += entry->size;
}

void modules_start(void) {
    executable_address = getauxval(AT_PHDR) / SEGMENT_ALIGNMENT * SEGMENT_ALIGNMENT;
}

/* dl_iterate_phdr() takes a lock that a crashed or forked-off thread may hold for ever. */
size_t modules_list(char *out, size_t size) {
    struct listing listing = {.out = out, .size = size};
    add_module(&listing, executable_address, 0);

    struct link_map map = {.l_next = _r_debug.r_map};
    for (int i = 0; i < MODULE_COUNT_MAX &&
                    memory_read(&listing.window, (uintptr_t)map.l_next, &map, sizeof map);
         i++)
        if (i > 0)
            add_module(&listing, map.l_addr, (uintptr_t)map.l_name);
    return listing.used;
}
