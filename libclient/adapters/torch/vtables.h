/* The tables of virtual functions that a C++ library exports. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct vtable {
    const char *class_name; /* mangled, such as "N4c10d16ProcessGroupGlooE" */
    void **slots;
    size_t count;
};

/* False unless `address` lies in one. It searches the library's symbols, which is slow. */
bool vtable_at(const void *address, struct vtable *out);
bool vtable_has(const struct vtable *table, const void *function);
bool vtable_replace(const struct vtable *table, const void *function, void *replacement);
