#include "libclient/crash/unloaded.h"

#include "shm/base/util.h"

#define KEPT_COUNT 32

static struct unloaded_library kept[KEPT_COUNT];
static size_t count;

void unloaded_add(const struct unloaded_library *library) {
    kept[add_relaxed(&count, 1) % KEPT_COUNT] = *library;
}

const char *unloaded_name_at(uint64_t address) {
    size_t newest = load_relaxed(&count);
    for (size_t age = 0; age < KEPT_COUNT; age++) {
        const struct unloaded_library *library = &kept[(newest - age) % KEPT_COUNT];
        if (address >= library->start && address < library->end)
            return library->name;
    }
    return "";
}
