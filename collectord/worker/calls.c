#include "collectord/worker/calls.h"

#include <sys/param.h>

#include "collectord/base/memory.h"
#include "collectord/worker/released_mpi_chunk.h"

#define POLL_AGE_MAX_NS (2 * NS_PER_SECOND)
#define GROUPS_OFFSET offsetof(struct collectives_chunk, groups)

/* Of an exchange's two halves, the receive comes last. */
static int compare_calls(const void *left, const void *right, void *calls) {
    const struct recorded_call *a = left;
    const struct recorded_call *b = right;
    return COMPARE(a->ticks, b->ticks)
               ?: COMPARE(calls_operation(calls, a->operation)->kind,
                          calls_operation(calls, b->operation)->kind);
}

/* A call that is being written gets no ticks. */
static void read_call(const struct recorded_call *shared, struct recorded_call *out) {
    /* These two pair with the release and the fence in recorder_begin(). */
    uint64_t ticks = load_acquire(&shared->ticks);
    memcpy(out, shared, sizeof *out);
    fence_acquire();
    out->ticks = load_relaxed(&shared->ticks) == ticks ? ticks : 0;
}

static struct collectives_chunk *copy_chunk(const struct collectives_chunk *shared) {
    /* Pairs with the release in the recorder's take_group(). */
    size_t group_count = min_size(load_acquire(&shared->group_count), GROUP_COUNT_MAX);
    /* Only the pages that are written take memory. */
    struct collectives_chunk *copy = xcalloc(1, sizeof *copy);
    memcpy(copy, shared, GROUPS_OFFSET + group_count * sizeof *shared->groups);
    copy->group_count = (uint32_t)group_count;
    for (size_t i = 0; i < RECORDED_CALL_COUNT; i++)
        read_call(&shared->calls[i], &copy->calls[i]);
    return copy;
}

static void check(struct calls *calls, pid_t pid) {
    struct collectives_chunk *chunk = calls->chunk;
    for (size_t i = 0; i < OPERATION_COUNT; i++)
        chunk->operations[i].name[sizeof chunk->operations->name - 1] = '\0';
    for (size_t i = 0; i < chunk->group_count; i++)
        chunk->groups[i].name[sizeof chunk->groups->name - 1] = '\0';
    for (size_t i = 0; i < RECORDED_CALL_COUNT; i++) {
        const struct recorded_call call = chunk->calls[i];
        if (!call.ticks || !call.state || call.state >= CALL_STATE_COUNT ||
            !*calls_operation(calls, call.operation)->name)
            continue;
        chunk->calls[calls->count++] = call;
        calls->main_tid = call.tid == pid ? pid : calls->main_tid;
    }
    qsort_r(chunk->calls, calls->count, sizeof *chunk->calls, compare_calls, calls);
}

void calls_read(const struct segment_reader *reader, struct calls out[LIBRARY_COUNT]) {
    memset(out, 0, LIBRARY_COUNT * sizeof *out);
    for (struct chunk_view view = {0}; segment_reader_next(reader, &view);) {
        struct collectives_chunk *chunk =
            view.kind == CHUNK_MPI ? released_mpi_chunk_convert(&view)
            : view.kind == CHUNK_COLLECTIVES && view.size >= sizeof *chunk
                ? copy_chunk((const struct collectives_chunk *)view.data)
                : NULL;
        if (!chunk || !chunk->library || chunk->library >= LIBRARY_COUNT ||
            out[chunk->library].chunk) {
            free(chunk);
            continue;
        }
        struct clock_anchor now = clock_anchor_now(reader->header.clock);
        struct clock_scale scale = clock_scale_between(reader->header.started, now);
        out[chunk->library] = (struct calls){
            .chunk = chunk,
            .now_ticks = now.ticks,
            .poll_age_max_ticks = (uint64_t)(POLL_AGE_MAX_NS / MAX(scale.ns_per_tick, 0.01))};
        check(&out[chunk->library], reader->header.pid);
    }
}

void calls_done(struct calls all[LIBRARY_COUNT]) {
    for (size_t i = 0; i < LIBRARY_COUNT; i++)
        free(all[i].chunk);
}

bool calls_is_wait(const struct calls *calls, const struct recorded_call *call) {
    /* A listener's thread waits for messages all its life, and holds nothing up. */
    if (calls->main_tid && call->tid != calls->main_tid && call->state >= CALL_POLLED &&
        calls_operation(calls, call->operation)->kind != CALL_COLLECTIVE)
        return false;
    uint64_t progress_ticks = calls->chunk->progress_ticks;
    if (call->state == CALL_FAILED)
        return call->finished_ticks >= progress_ticks;
    if (call->state != CALL_POLLED)
        return call->state >= CALL_RUNNING;
    /* A program may have given up polling, or poll rarely. */
    return call->started_ticks >= progress_ticks &&
           (int64_t)(calls->now_ticks - call->finished_ticks) <=
               (int64_t)MAX(calls->poll_age_max_ticks,
                            (call->finished_ticks - call->started_ticks) / 4);
}

uint64_t calls_newest_ticks(const struct calls *calls) {
    return !calls->count
               ? 0
               : MAX(calls->chunk->calls[calls->count - 1].ticks, calls->chunk->progress_ticks);
}
