/* The calls that the MPI adapter has noted, as records and as the summary's `mpi`. */
#include <inttypes.h>

#include "collectord/base/memory.h"
#include "collectord/model/mpi_text.h"
#include "collectord/worker/source.h"
#include "shm/base/text.h"
#include "shm/format/mpi.h"

/* The summary stays small, since a verdict reads one for each rank. */
#define COMMUNICATORS_KEPT 24

struct mpi_calls {
    bool has_adapter;
    struct mpi_chunk copy;
    size_t count;                     /* of the valid calls, which are moved to the front */
    char *texts[RECORDED_CALL_COUNT]; /* of their records */
};

#define DESCRIBE(name, kind, ...) [CALL_##name] = {"MPI_" #name, kind},
static const struct {
    const char *name;
    enum call_kind kind;
} functions[CALL_NUMBER_COUNT] = {EACH_MPI_CALL(DESCRIBE)};

static bool is_call(uint32_t number) {
    return number != NO_CALL && number < CALL_NUMBER_COUNT;
}

static int compare_calls(const void *left, const void *right) {
    const struct recorded_call *a = left;
    const struct recorded_call *b = right;
    return COMPARE(a->ticks, b->ticks);
}

/* The world, then the most recently used. */
static int compare_communicators(const void *left, const void *right) {
    const struct communicator *a = left;
    const struct communicator *b = right;
    int order = COMPARE(b->id == WORLD_ID, a->id == WORLD_ID);
    order = order ? order : COMPARE(b->id != 0, a->id != 0);
    return order ? order : COMPARE(b->used_ticks, a->used_ticks);
}

/* False if the slot is unused, or is being written. */
static bool read_call(const struct recorded_call *shared, struct recorded_call *out) {
    /* These two pair with the release and the fence in the adapter's enter(). */
    uint64_t ticks = load_acquire(&shared->ticks);
    memcpy(out, shared, sizeof *out);
    fence_acquire();
    out->ticks = ticks;
    return ticks && load_relaxed(&shared->ticks) == ticks && is_call(out->number);
}

static void read_calls(const struct segment_reader *reader, struct mpi_calls *calls) {
    struct chunk_view chunk;
    if (!segment_reader_find(reader, CHUNK_MPI, sizeof(struct mpi_chunk), &chunk))
        return;
    calls->has_adapter = true;
    struct mpi_chunk *copy = &calls->copy;
    const struct mpi_chunk *shared = (const struct mpi_chunk *)chunk.data;
    memcpy(copy->communicators, shared->communicators, sizeof copy->communicators);
    for (size_t i = 0; i < RECORDED_CALL_COUNT; i++)
        calls->count += read_call(&shared->calls[i], &copy->calls[calls->count]);
}

/* The result borrows its name, so only a copy of it may be freed. */
static struct mpi_call describe_call(const struct recorded_call *call,
                                     const struct clock_scale *scale) {
    enum call_kind kind = functions[call->number].kind;
    struct optional rank = optional_if(call->rank >= 0, call->rank);
    struct mpi_call out = {.name = functions[call->number].name,
                           .communicator = call->communicator,
                           .sequence = (int64_t)(call->sequence & INT64_MAX),
                           .tid = call->tid,
                           .returned = call->has_returned,
                           .time_ns = clock_scale_realtime_ns(scale, call->ticks)};
    if (kind != CALL_SENDS && kind != CALL_RECEIVES) {
        out.root = rank;
        return out;
    }
    out.direction = kind == CALL_SENDS ? DIRECTION_SENDS : DIRECTION_RECEIVES;
    *(kind == CALL_SENDS ? &out.to : &out.from) = rank;
    out.tag = optional_if(call->tag >= 0, call->tag);
    return out;
}

/* Leaves out the calls that the incident does not cover. */
static void add_records(struct capture *capture, struct mpi_calls *calls) {
    size_t kept = 0;
    for (size_t i = 0; i < calls->count; i++) {
        const struct recorded_call call = calls->copy.calls[i];
        if (call.ticks < capture->from_ticks || call.ticks > capture->until_ticks)
            continue;
        const struct mpi_call described = describe_call(&call, &capture->scale);
        char *text = calls->texts[kept] = mpi_call_text(&described);
        capture_add_record(capture,
                           (struct history_record){.ticks = call.ticks,
                                                   .tid = call.tid,
                                                   .site = {"", "", functions[call.number].name,
                                                            MPI_COMPONENT, 0, LEVEL_DEBUG},
                                                   .message = text,
                                                   .length = strlen(text)});
        calls->copy.calls[kept++] = call;
    }
    calls->count = kept;
}

static struct mpi_communicator describe_communicator(const struct communicator *communicator) {
    char buffer[RECENT_COLLECTIVE_COUNT * 48];
    struct text recent = text_over(buffer, sizeof buffer);
    uint64_t sequence = communicator->sequence & INT64_MAX;
    for (uint64_t age = 0; age < min_size(sequence, RECENT_COLLECTIVE_COUNT); age++) {
        struct collective each = communicator->recent[(sequence - age) % RECENT_COLLECTIVE_COUNT];
        if (!is_call(each.number))
            break;
        text_append(&recent, age ? " " : "");
        text_append(&recent, functions[each.number].name);
        text_append(&recent, each.root >= 0 ? "@" : "");
        if (each.root >= 0)
            text_append_number(&recent, (uint64_t)each.root, 10, 1);
    }
    return (struct mpi_communicator){.id = communicator->id,
                                     .size = communicator->size,
                                     .sequence = (int64_t)sequence,
                                     .recent = stored_text(recent.data)};
}

/* The newest that has not returned, else the newest. */
static const struct recorded_call *current_call(const struct mpi_calls *calls) {
    for (size_t i = calls->count; i-- > 0;)
        if (!calls->copy.calls[i].has_returned)
            return &calls->copy.calls[i];
    return calls->count ? &calls->copy.calls[calls->count - 1] : NULL;
}

static struct mpi_state *state_of(const struct mpi_calls *calls, const struct clock_scale *scale) {
    struct mpi_state *mpi = record_new(&mpi_state_record);
    const struct recorded_call *current = current_call(calls);
    if (current) {
        const struct mpi_call call = describe_call(current, scale);
        mpi->call = record_copy(&mpi_call_record, &call);
    }
    for (size_t i = 0; i < COMMUNICATORS_KEPT && calls->copy.communicators[i].id; i++)
        *array_push(mpi->communicators, mpi->communicator_count) =
            describe_communicator(&calls->copy.communicators[i]);
    return mpi;
}

static void copy(struct capture *capture, void *state) {
    read_calls(capture->reader, state);
}

static void finish(struct capture *capture, void *state) {
    struct mpi_calls *calls = state;
    if (!calls->has_adapter)
        return;
    struct job_launch *launch = capture->summary->launch;
    if (launch && !launch->joined)
        launch->joined = LIBRARY_MPI;
    struct mpi_chunk *chunk = &calls->copy;
    qsort(chunk->calls, calls->count, sizeof *chunk->calls, compare_calls);
    qsort(chunk->communicators, COMMUNICATOR_COUNT, sizeof *chunk->communicators,
          compare_communicators);
    add_records(capture, calls);
    /* After an error marker the rank has moved on. */
    if (!capture->evidence || capture->evidence->kind != EVIDENCE_ERROR)
        capture->summary->mpi = state_of(calls, &capture->scale);
}

static void done(void *state) {
    struct mpi_calls *calls = state;
    for (size_t i = 0; i < calls->count; i++)
        free(calls->texts[i]);
}

static uint64_t newest_ticks(const struct segment_reader *reader) {
    auto_free struct mpi_calls *calls = xcalloc(1, sizeof *calls);
    read_calls(reader, calls);
    qsort(calls->copy.calls, calls->count, sizeof *calls->copy.calls, compare_calls);
    return calls->count ? calls->copy.calls[calls->count - 1].ticks : 0;
}

const struct source mpi_source = {.state_size = sizeof(struct mpi_calls),
                                  .copy = copy,
                                  .finish = finish,
                                  .done = done,
                                  .newest_ticks = newest_ticks};
