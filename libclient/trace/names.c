#include "libclient/trace/names.h"

#include <errno.h>
#include <stdlib.h>

#include "libclient/core/guard.h"
#include "libclient/core/process.h"
#include "libclient/core/segment_writer.h"

#define TEXTS_SIZE_MAX ((size_t)8 << 20)
#define TABLE_SIZE ((size_t)2 * TRACE_NAME_COUNT_MAX)
#define TOTALS_CHUNK_SIZE ((size_t)64 << 10)
/* A segment that had no room is asked again once in this many events. */
#define RETRY_INTERVAL 4096

struct trace_name *name_cache[1 << NAME_CACHE_BITS];

#define OTHER(number, bit) \
    { .id = (number), .type = (bit), .text = "[other]" }
static struct trace_name others[] = {OTHER(1, TRACE_API), OTHER(2, TRACE_KERNEL),
                                     OTHER(3, TRACE_COPY), OTHER(4, TRACE_SPAN)};

/* Never more than half full, and nothing is removed, so a search needs no lock. */
static struct trace_name *table[TABLE_SIZE];
static uint32_t last_id = ARRAY_SIZE(others);
static size_t texts_size;

static struct {
    struct totals_chunk *shared;
    size_t used;
    unsigned refusals;
} totals;

static struct trace_name **slot_of(unsigned type, const char *text, size_t length) {
    for (size_t at = hash_bytes(text, length) + type;; at++) {
        struct trace_name **slot = &table[at % TABLE_SIZE];
        /* Pairs with the release in add(). */
        const struct trace_name *name = load_acquire(slot);
        if (!name || (name->type == type && strncmp(name->text, text, TRACE_NAME_LENGTH_MAX) == 0))
            return slot;
    }
}

static bool has_room_for(size_t length) {
    return load_relaxed(&last_id) < TRACE_NAME_COUNT_MAX &&
           load_relaxed(&texts_size) + length <= TEXTS_SIZE_MAX;
}

static struct trace_name *add(unsigned type, const char *text, size_t length) {
    /* Outside the lock, which a signal handler in the middle of malloc() may be waiting for. */
    struct trace_name *name = has_room_for(length) ? calloc(1, sizeof *name + length + 1) : NULL;
    struct guard guard;
    if (!name || !guard_lock(&guard)) {
        free(name);
        return NULL;
    }
    struct trace_name **slot = slot_of(type, text, length);
    if (!*slot && has_room_for(length)) {
        add_relaxed(&texts_size, length);
        *name = (struct trace_name){
            .id = add_relaxed(&last_id, 1), .type = type, .text = memcpy(name + 1, text, length)};
        store_release(slot, name);
    }
    struct trace_name *found = *slot;
    guard_unlock(&guard);
    if (found != name)
        free(name);
    return found;
}

struct trace_name *name_intern(unsigned type, const char *text) {
    size_t length = strnlen(text, TRACE_NAME_LENGTH_MAX);
    struct trace_name *name = load_acquire(slot_of(type, text, length));
    /* Another thread may just have put another name there. */
    if (name && name->type == type && strncmp(name->text, text, TRACE_NAME_LENGTH_MAX) == 0)
        return name;
    int saved_errno = errno;
    name = add(type, text, length);
    errno = saved_errno;
    for (size_t i = 0; !name; i++)
        if (others[i].type == type || i == ARRAY_SIZE(others) - 1)
            name = &others[i];
    return name;
}

/* The caller holds the lock. */
static struct trace_total *append_total(const struct trace_name *name) {
    size_t length = strlen(name->text);
    size_t size = round_up(sizeof(struct trace_total) + length + 1, CACHE_LINE_SIZE);
    if (!totals.shared || sizeof *totals.shared + totals.used + size > TOTALS_CHUNK_SIZE) {
        struct totals_chunk *added = segment_add_chunk(CHUNK_TOTALS, TOTALS_CHUNK_SIZE, NULL);
        if (!added)
            return NULL;
        totals.shared = added;
        totals.used = 0;
    }
    struct trace_total *total = (struct trace_total *)((char *)(totals.shared + 1) + totals.used);
    *total = (struct trace_total){.size = (uint32_t)size, .id = name->id, .type = name->type};
    memcpy(total + 1, name->text, length);
    totals.used += size;
    /* Pairs with the acquire in read_totals(). */
    store_release(&totals.shared->used, totals.used);
    return total;
}

struct trace_total *name_publish(struct trace_name *name) {
    struct guard guard;
    if ((load_relaxed(&totals.refusals) && add_relaxed(&totals.refusals, 1) % RETRY_INTERVAL) ||
        !process_begin_tracing() || !guard_lock(&guard))
        return NULL;
    if (!name->total) {
        name->owner = &afterlog_thread_v1;
        store_release(&name->total, append_total(name));
        store_relaxed(&totals.refusals, !name->total);
    }
    guard_unlock(&guard);
    return load_acquire(&name->total);
}

void names_forget_parent(void) {
    if (!totals.shared)
        return;
    memset(&totals, 0, sizeof totals);
    for (size_t i = 0; i < ARRAY_SIZE(others); i++)
        others[i].total = NULL;
    for (size_t i = 0; i < TABLE_SIZE; i++)
        if (table[i])
            table[i]->total = NULL;
}
