#include "libclient/log/sites.h"

#include "libclient/core/guard.h"
#include "libclient/core/segment_writer.h"
#include "shm/base/util.h"
#include "shm/format/record.h"

#define FIRST_CHUNK_SIZE ((size_t)16 << 10)
#define CHUNK_COUNT_MAX 12 /* each is twice the one before: 64 MiB in all */

/* No call has this signature, so the site always comes to the library. */
#define SIGNATURE_NEVER_INLINE UINT64_MAX

_Static_assert(AFTERLOG_KIND_INT_ == ARGUMENT_INT && AFTERLOG_KIND_LONG_ == ARGUMENT_LONG &&
                   AFTERLOG_KIND_DOUBLE_ == ARGUMENT_DOUBLE &&
                   AFTERLOG_KIND_STRING_ == ARGUMENT_STRING,
               "inline ABI");

static struct {
    struct site_chunk *shared;
    size_t used; /* a child of fork must not see what its parent adds later */
} chunks[CHUNK_COUNT_MAX];
static size_t chunk_count;
static uint32_t last_id;

struct site site_describe(const struct afterlog_site_v1 *site, const char *format) {
    return (struct site){format,          site->file, site->function,
                         site->component, site->line, site->level};
}

static size_t chunk_size(size_t index) {
    return FIRST_CHUNK_SIZE << index;
}

static uint32_t append_entry(const struct site *site) {
    size_t size = site_entry_size(site, FORMAT_LENGTH_MAX + 1);
    if (!segment_header())
        return RECORD_OWN_SITE;
    if (!chunk_count || sizeof(struct site_chunk) + chunks[chunk_count - 1].used + size >
                            chunk_size(chunk_count - 1)) {
        if (chunk_count == CHUNK_COUNT_MAX || !(chunks[chunk_count].shared = segment_add_chunk(
                                                    CHUNK_SITES, chunk_size(chunk_count), NULL)))
            return RECORD_OWN_SITE;
        chunk_count++;
    }
    struct site_chunk *shared = chunks[chunk_count - 1].shared;
    size_t *used = &chunks[chunk_count - 1].used;
    site_entry_write((char *)(shared + 1) + *used, size, ++last_id, site);
    *used += size;
    /* Pairs with the acquire in site_bytes_used(). */
    store_release(&shared->used, *used);
    return last_id;
}

static uint64_t signature_of(const struct format_plan *plan) {
    if (plan->refusal || plan->uses_errno || plan->bounds_strings ||
        plan->count > AFTERLOG_INLINE_ARGUMENTS_)
        return SIGNATURE_NEVER_INLINE;
    uint64_t signature = 1;
    for (unsigned i = 0; i < plan->count; i++) {
        if (plan->kinds[i] > ARGUMENT_STRING)
            return SIGNATURE_NEVER_INLINE;
        signature = signature << AFTERLOG_KIND_BITS_ | plan->kinds[i];
    }
    return signature;
}

static void plan_from_signature(struct format_plan *plan, uint64_t signature) {
    *plan = (struct format_plan){.count = (unsigned)(63 - __builtin_clzll(signature)) /
                                          AFTERLOG_KIND_BITS_};
    for (unsigned i = plan->count; i-- > 0; signature >>= AFTERLOG_KIND_BITS_)
        plan->kinds[i] = signature & ((1U << AFTERLOG_KIND_BITS_) - 1);
}

static uint32_t sites_register(struct afterlog_site_v1 *site, const char *format,
                               const struct format_plan *plan) {
    struct guard guard;
    if (!guard_lock(&guard))
        return RECORD_OWN_SITE;
    if (!load_relaxed(&site->signature)) {
        struct site description = site_describe(site, format);
        uint32_t id = append_entry(&description);
        site->head = record_head(id, 0);
        /* Pairs with the acquires in afterlog_accepts_() and sites_resolve(). */
        store_release(&site->signature,
                      id == RECORD_OWN_SITE ? SIGNATURE_NEVER_INLINE : signature_of(plan));
    }
    guard_unlock(&guard);
    return record_site_id(site->head);
}

uint32_t sites_resolve(struct afterlog_site_v1 *site, const char *format,
                       struct format_plan *plan) {
    uint64_t signature = load_acquire(&site->signature);
    if (signature && signature != SIGNATURE_NEVER_INLINE)
        plan_from_signature(plan, signature);
    else
        format_plan_init(plan, format);
    return signature ? record_site_id(site->head) : sites_register(site, format, plan);
}

bool sites_inherit(void) {
    for (size_t i = 0; i < chunk_count; i++) {
        struct site_chunk *copy = segment_add_chunk(CHUNK_SITES, chunk_size(i), NULL);
        if (!copy)
            return false;
        memcpy(copy + 1, chunks[i].shared + 1, chunks[i].used);
        copy->used = chunks[i].used;
        chunks[i].shared = copy;
    }
    return true;
}
