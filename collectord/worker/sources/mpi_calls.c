#include "collectord/worker/sources/mpi_calls.h"

#include <inttypes.h>

#include "collectord/base/memory.h"
#include "collectord/model/json_values.h"
#include "collectord/model/mpi_text.h"
#include "shm/base/text.h"

/* The summary stays small, since a verdict reads one for each rank. */
#define COMMUNICATORS_KEPT 24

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

struct mpi_calls *mpi_calls_copy(const struct segment_reader *reader) {
    struct chunk_view chunk;
    if (!segment_reader_find(reader, CHUNK_MPI, sizeof(struct mpi_chunk), &chunk))
        return NULL;
    struct mpi_calls *calls = xcalloc(1, sizeof *calls);
    struct mpi_chunk *copy = &calls->copy;
    const struct mpi_chunk *shared = (const struct mpi_chunk *)chunk.data;
    memcpy(copy->communicators, shared->communicators, sizeof copy->communicators);
    for (size_t i = 0; i < RECORDED_CALL_COUNT; i++)
        calls->count += read_call(&shared->calls[i], &copy->calls[calls->count]);
    qsort(copy->calls, calls->count, sizeof *copy->calls, compare_calls);
    qsort(copy->communicators, COMMUNICATOR_COUNT, sizeof *copy->communicators,
          compare_communicators);
    return calls;
}

static json_t *json_id(uint64_t id) {
    return !id              ? json_null()
           : id == WORLD_ID ? json_string(WORLD_NAME)
                            : json_sprintf("%016" PRIx64, id);
}

static json_t *json_call(const struct recorded_call *call) {
    enum call_kind kind = functions[call->number].kind;
    json_t *json =
        json_pack("{ss so so si sb}", "name", functions[call->number].name, "communicator",
                  json_id(call->communicator), "sequence",
                  json_integer_if(call->sequence, (json_int_t)(call->sequence & INT64_MAX)), "tid",
                  call->tid, "returned", call->has_returned);
    bool is_pairwise = kind == CALL_SENDS || kind == CALL_RECEIVES;
    if (is_pairwise || call->rank >= 0)
        json_object_set_new(json,
                            !is_pairwise         ? "root"
                            : kind == CALL_SENDS ? "to"
                                                 : "from",
                            json_integer_if(call->rank >= 0, call->rank));
    if (is_pairwise)
        json_object_set_new(json, "tag", json_integer_if(call->tag >= 0, call->tag));
    return json;
}

void mpi_calls_format(struct mpi_calls *calls, uint64_t from_ticks, uint64_t until_ticks) {
    size_t kept = 0;
    for (size_t i = 0; i < calls->count; i++) {
        const struct recorded_call call = calls->copy.calls[i];
        if (call.ticks < from_ticks || call.ticks > until_ticks)
            continue;
        json_auto_t *json = json_call(&call);
        auto_free char *text = mpi_call_text(json);
        copy_string(calls->texts[kept], CALL_TEXT_SIZE, text);
        calls->records[kept] = (struct history_record){
            .ticks = call.ticks,
            .tid = call.tid,
            .site = {"", "", functions[call.number].name, MPI_COMPONENT, 0, LEVEL_DEBUG},
            .message = calls->texts[kept],
            .length = strlen(calls->texts[kept])};
        calls->copy.calls[kept++] = call;
    }
    calls->count = kept;
}

static json_t *json_communicator(const struct communicator *communicator) {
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
    return json_pack("{so si sI ss}", "id", json_id(communicator->id), "size", communicator->size,
                     "sequence", (json_int_t)sequence, "recent", recent.data);
}

/* The newest that has not returned, else the newest. */
static const struct recorded_call *current_call(const struct mpi_calls *calls) {
    for (size_t i = calls->count; i-- > 0;)
        if (!calls->copy.calls[i].has_returned)
            return &calls->copy.calls[i];
    return calls->count ? &calls->copy.calls[calls->count - 1] : NULL;
}

json_t *mpi_calls_json(const struct mpi_calls *calls, const struct clock_scale *scale) {
    const struct recorded_call *current = current_call(calls);
    json_t *call = current ? json_call(current) : json_null();
    if (current)
        json_object_set_new(call, "time",
                            json_time(clock_scale_realtime_ns(scale, current->ticks)));
    json_t *communicators = json_array();
    for (size_t i = 0; i < COMMUNICATORS_KEPT && calls->copy.communicators[i].id; i++)
        json_array_append_new(communicators, json_communicator(&calls->copy.communicators[i]));
    return json_pack("{so so}", "call", call, "communicators", communicators);
}
