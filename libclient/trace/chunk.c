#include "libclient/trace/chunk.h"

#include "libclient/core/guard.h"
#include "libclient/core/process.h"
#include "libclient/core/segment_writer.h"
#include "shm/base/util.h"

static struct trace_chunk *shared;
static bool is_tried;

struct trace_chunk *trace_chunk(void) {
    /* Pairs with the release below. */
    if (load_acquire(&is_tried))
        return shared;
    struct guard guard;
    if (!process_segment() || !guard_lock(&guard))
        return NULL;
    if (!is_tried)
        shared = segment_add_chunk(CHUNK_TRACE, sizeof *shared, NULL);
    store_release(&is_tried, true);
    guard_unlock(&guard);
    return shared;
}

void trace_chunk_forget_parent(void) {
    shared = NULL;
    is_tried = false;
}
