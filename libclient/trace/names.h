/* The names that are traced, and their totals in the segment. */
#pragma once

#include "libclient/include/afterlog.h"
#include "shm/base/util.h"
#include "shm/format/trace.h"

struct trace_name {
    struct trace_total *total; /* NULL until it is first recorded in this process */
    const void *owner;
    uint32_t id;
    uint32_t type;
    const char *text;
};

#define NAME_CACHE_BITS 10
extern struct trace_name *name_cache[1 << NAME_CACHE_BITS];

/* Never NULL: past the limits, one name stands for all further ones of a type. */
struct trace_name *name_intern(unsigned type, const char *text);

/* Most names are literals, so the address finds them. The text may have changed all the same. */
static inline struct trace_name *name_find(unsigned type, const char *text) {
    struct trace_name **slot = &name_cache[hash_word((uintptr_t)text + type, NAME_CACHE_BITS)];
    /* Pairs with the release below, and covers the name. */
    struct trace_name *name = load_acquire(slot);
    if (name && text && name->type == type && strcmp(name->text, text) == 0)
        return name;
    name = name_intern(type, text ? text : "");
    store_release(slot, name);
    return name;
}

/* NULL if the segment has no room. */
struct trace_total *name_publish(struct trace_name *name);

static inline void name_add_at(struct trace_name *name, size_t offset, uint64_t amount) {
    /* Pairs with the release in name_publish(), and covers the owner. */
    struct trace_total *total = load_acquire(&name->total);
    if (!total && !(total = name_publish(name)))
        return;
    if (name->owner == &afterlog_thread_v1) {
        uint64_t *counter = (uint64_t *)((char *)&total->of_owner + offset);
        store_relaxed(counter, load_relaxed(counter) + amount);
    } else {
        add_relaxed((uint64_t *)((char *)&total->of_others + offset), amount);
    }
}

#define name_add(name, counter, amount) \
    name_add_at(name, offsetof(struct trace_counts, counter), amount)

void names_forget_parent(void);
