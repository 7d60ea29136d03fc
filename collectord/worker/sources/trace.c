/* trace.json: the GPU launches that were pending, and the totals of each traced name. */
#include "collectord/base/memory.h"
#include "collectord/model/gpu_fault.h"
#include "collectord/model/trace_text.h"
#include "collectord/symbols/trace_totals.h"
#include "collectord/worker/source.h"

struct trace_copy {
    struct trace_chunk *chunk; /* NULL if the process has none */
    struct trace_totals totals;
};

struct moment {
    const struct clock_scale *scale;
    uint64_t ticks;
};

static void read_launch(struct trace_launch *copy, const struct trace_launch *shared) {
    /* Pairs with the release in launches_add(). A slot that changes meanwhile is left out. */
    uint64_t number = load_acquire(&shared->number);
    *copy = *shared;
    fence_acquire();
    copy->number = load_relaxed(&shared->number) == number ? number : 0;
}

static int compare_launches(const void *a, const void *b) {
    return COMPARE(((const struct trace_launch *)a)->number,
                   ((const struct trace_launch *)b)->number);
}

static struct trace_chunk *copy_chunk(const struct segment_reader *reader) {
    struct chunk_view view;
    if (!segment_reader_find(reader, CHUNK_TRACE, sizeof(struct trace_chunk), &view))
        return NULL;
    const struct trace_chunk *shared = (const struct trace_chunk *)view.data;
    struct trace_chunk *copy = xmemdup(shared, sizeof *copy, sizeof *copy);
    for (size_t i = 0; i < SLOT_COUNT; i++)
        read_launch(&copy->launches[i], &shared->launches[i]);
    return copy;
}

static bool has_happened(struct moment moment, uint64_t ticks) {
    return ticks && ticks <= moment.ticks;
}

static json_t *json_time_of(struct moment moment, uint64_t ticks) {
    return has_happened(moment, ticks) ? json_time(clock_scale_realtime_ns(moment.scale, ticks))
                                       : json_null();
}

static json_t *json_text_within(const char *text, size_t size) {
    auto_free char *ended = xmemdup(text, size, size + 1);
    return json_text(ended);
}

static json_t *json_devices(const struct trace_chunk *chunk) {
    json_t *devices = json_array();
    for (int i = 0; i < DEVICE_COUNT; i++) {
        const struct trace_device *device = &chunk->devices[i];
        char address[GPU_FAULT_NAME_SIZE];
        if (device->is_named)
            json_array_append_new(
                devices,
                json_pack("{si so ss?}", "device", i, "name",
                          json_text_within(device->name, sizeof device->name), "address",
                          device->address ? gpu_device_name(device->address, address) : NULL));
    }
    return devices;
}

static json_t *json_launch(const struct trace_launch *launch, const struct traced_name *name,
                           struct moment moment) {
    bool is_complete = has_happened(moment, launch->completed_ticks);
    return json_pack("{so ss? so si so so so so so}", "launch", json_count(launch->number), "type",
                     name ? trace_type_name(name->type) : NULL, "name",
                     json_text(name ? name->text : NULL), "device", launch->device, "stream",
                     json_hex(launch->stream), "tid", json_integer_if(launch->tid, launch->tid),
                     "time", json_time_of(moment, launch->launched_ticks), "completed",
                     json_time_of(moment, launch->completed_ticks), "result",
                     json_integer_if(is_complete, launch->result));
}

static json_t *json_launches(const struct trace_chunk *chunk, struct trace_totals *totals,
                             struct moment moment) {
    auto_free struct trace_launch *sorted =
        xmemdup(chunk->launches, sizeof chunk->launches, sizeof chunk->launches);
    qsort(sorted, SLOT_COUNT, sizeof *sorted, compare_launches);
    json_t *launches = json_array();
    for (const struct trace_launch *each = sorted; each < sorted + SLOT_COUNT; each++)
        if (each->number && has_happened(moment, each->launched_ticks) &&
            !has_happened(moment, each->synced_ticks))
            json_array_append_new(launches,
                                  json_launch(each, trace_totals_find(totals, each->name), moment));
    return launches;
}

/* A process goes on after an error marker, and may reuse the slots before they are copied. */
static bool is_overtaken(const struct trace_chunk *chunk, struct moment moment) {
    const struct trace_launch *oldest = NULL;
    bool has_reused_slot = false;
    for (const struct trace_launch *each = chunk->launches; each < chunk->launches + LAUNCH_COUNT;
         each++) {
        has_reused_slot |= each->number > LAUNCH_COUNT && each->launched_ticks > moment.ticks;
        if (each->number && (!oldest || each->number < oldest->number))
            oldest = each;
    }
    /* What led to a fatal error keeps its slots. */
    return has_reused_slot && !has_happened(moment, oldest->synced_ticks) &&
           !has_happened(moment, chunk->fatal_failure.ticks);
}

static uint64_t last_sync_ticks(const struct trace_chunk *chunk, struct moment moment) {
    uint64_t last = has_happened(moment, chunk->last_sync_ticks) ? chunk->last_sync_ticks : 0;
    for (size_t i = 0; i < SLOT_COUNT; i++) {
        uint64_t ticks = chunk->launches[i].synced_ticks;
        last = has_happened(moment, ticks) && ticks > last ? ticks : last;
    }
    return last;
}

static json_t *json_failure(const struct trace_failure *failure, struct moment moment) {
    if (!has_happened(moment, failure->ticks))
        return json_null();
    return json_pack(
        "{so si so si so}", "name", json_text_within(failure->name, sizeof failure->name), "result",
        failure->result, "meaning", json_text_within(failure->meaning, sizeof failure->meaning),
        "tid", failure->tid, "time", json_time_of(moment, failure->ticks));
}

static json_t *json_totals(struct trace_totals *totals, const struct clock_scale *scale) {
    json_t *rows = json_array();
    for (uint32_t id = 0; id < totals->count; id++) {
        const struct traced_name *name = trace_totals_find(totals, id);
        if (!name)
            continue;
        const struct trace_counts *counts = &name->counts;
        json_array_append_new(
            rows,
            json_pack("{ss so so so so sI so so}", "type", trace_type_name(name->type), "name",
                      json_text(name->text), "count", json_count(counts->count), "failures",
                      json_count(counts->failures), "completions", json_count(counts->completions),
                      "cpu_ns", (json_int_t)clock_scale_ns(scale, counts->host_ticks), "gpu_ns",
                      json_count(counts->device_ns), "bytes", json_count(counts->bytes)));
    }
    return rows;
}

static json_t *trace_file_json(const struct trace_chunk *chunk, struct trace_totals *totals,
                               const struct clock_scale *scale, uint64_t until_ticks) {
    static struct trace_chunk empty;
    if (!chunk && !totals->count)
        return NULL;
    chunk = chunk ? chunk : &empty;
    const struct moment moment = {scale, until_ticks};
    const struct keyed_value members[] = {
        {"devices", json_devices(chunk)},
        {"first_failure", json_failure(&chunk->first_failure, moment)},
        {"fatal_failure", json_failure(&chunk->fatal_failure, moment)},
        {"last_launch", json_count(chunk->last_launch)},
        {"last_sync", json_time_of(moment, last_sync_ticks(chunk, moment))},
        {"unlisted", json_count(chunk->unlisted)},
        {"overtaken", json_boolean(is_overtaken(chunk, moment))},
        {"launches", json_launches(chunk, totals, moment)},
        {"totals", json_totals(totals, scale)},
    };
    return json_object_of(members, ARRAY_SIZE(members));
}

static void copy(struct capture *capture, void *state) {
    struct trace_copy *trace = state;
    trace->chunk = copy_chunk(capture->reader);
    trace_totals_read(&trace->totals, capture->reader);
}

static void finish(struct capture *capture, void *state) {
    struct trace_copy *trace = state;
    capture->files->trace =
        trace_file_json(trace->chunk, &trace->totals, &capture->scale, capture->until_ticks);
    json_object_set_new(capture->files->summary, "has_trace", json_boolean(capture->files->trace));
}

static void rewrite(struct capture *capture, void *state, struct history_record *record) {
    trace_totals_describe(&((struct trace_copy *)state)->totals, &capture->scale, record);
}

static void done(void *state) {
    struct trace_copy *trace = state;
    free(trace->chunk);
    trace_totals_done(&trace->totals);
}

const struct source trace_source = {.state_size = sizeof(struct trace_copy),
                                    .copy = copy,
                                    .finish = finish,
                                    .rewrite = rewrite,
                                    .done = done};
