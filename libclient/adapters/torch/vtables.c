#include "libclient/adapters/torch/vtables.h"

#include <dlfcn.h>
#include <link.h>

#include "libclient/core/imports.h"
#include "shm/base/util.h"

#define PREFIX "_ZTV"

bool vtable_at(const void *address, struct vtable *out) {
    Dl_info found;
    const Elf64_Sym *symbol = NULL;
    if (!address || !dladdr1(address, &found, (void **)&symbol, RTLD_DL_SYMENT) || !symbol ||
        !starts_with(found.dli_sname, PREFIX))
        return false;
    *out = (struct vtable){found.dli_sname + strlen(PREFIX), found.dli_saddr,
                           symbol->st_size / sizeof(void *)};
    return true;
}

static void **find(const struct vtable *table, const void *function) {
    for (size_t i = 0; function && i < table->count; i++)
        if (table->slots[i] == function)
            return &table->slots[i];
    return NULL;
}

bool vtable_has(const struct vtable *table, const void *function) {
    return find(table, function);
}

bool vtable_replace(const struct vtable *table, const void *function, void *replacement) {
    void **slot = find(table, function);
    return slot && imports_write_slot(slot, replacement);
}
