/* trace.json: the GPU launches that were pending, and the totals of each traced name. */
#include "collectord/base/memory.h"
#include "collectord/model/format.h"
#include "collectord/model/gpu_fault.h"
#include "collectord/symbols/trace_totals.h"
#include "collectord/worker/source.h"

struct trace_copy {
    struct trace_chunk *chunk; /* NULL if the process has none */
    struct trace_totals totals;
    struct failed_call *last_failure;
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
    if (!segment_reader_find(reader, CHUNK_TRACE, offsetof(struct trace_chunk, last_failure),
                             &view))
        return NULL;
    const struct trace_chunk *shared = (const struct trace_chunk *)view.data;
    struct trace_chunk *copy = xmemdup(shared, min_size(view.size, sizeof *copy), sizeof *copy);
    for (size_t i = 0; i < SLOT_COUNT; i++)
        read_launch(&copy->launches[i], &shared->launches[i]);
    return copy;
}

static bool has_happened(struct moment moment, uint64_t ticks) {
    return ticks && ticks <= moment.ticks;
}

/* 0 if it has not happened. */
static int64_t time_ns_of(struct moment moment, uint64_t ticks) {
    return has_happened(moment, ticks) ? clock_scale_realtime_ns(moment.scale, ticks) : 0;
}

static const char *text_within(const char *text, size_t size) {
    auto_free char *ended = xmemdup(text, size, size + 1);
    return stored_text(ended);
}

static void add_devices(struct trace *trace, const struct trace_chunk *chunk) {
    for (int i = 0; i < DEVICE_COUNT; i++) {
        const struct trace_device *device = &chunk->devices[i];
        char address[GPU_FAULT_NAME_SIZE];
        if (device->is_named)
            *array_push(trace->devices, trace->device_count) = (struct gpu_device){
                .device = i,
                .name = text_within(device->name, sizeof device->name),
                .address = stored_text(device->address ? gpu_device_name(device->address, address)
                                                       : NULL)};
    }
}

static void add_launches(struct trace *trace, const struct trace_chunk *chunk,
                         struct trace_totals *totals, struct moment moment) {
    auto_free struct trace_launch *sorted =
        xmemdup(chunk->launches, sizeof chunk->launches, sizeof chunk->launches);
    qsort(sorted, SLOT_COUNT, sizeof *sorted, compare_launches);
    for (const struct trace_launch *each = sorted; each < sorted + SLOT_COUNT; each++) {
        if (!each->number || !has_happened(moment, each->launched_ticks) ||
            has_happened(moment, each->synced_ticks))
            continue;
        const struct traced_name *name = trace_totals_find(totals, each->name);
        *array_push(trace->launches, trace->launch_count) = (struct gpu_launch){
            .launch = each->number,
            .type = name ? name->type : 0,
            .name = stored_text(name ? name->text : NULL),
            .device = each->device,
            .stream = each->stream,
            .tid = each->tid,
            .time_ns = time_ns_of(moment, each->launched_ticks),
            .completed_ns = time_ns_of(moment, each->completed_ticks),
            .result = optional_if(has_happened(moment, each->completed_ticks), each->result)};
    }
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
    /* The launches that led to a fatal error keep their slots. */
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

static struct failed_call *failure_of(const struct trace_failure *failure, struct moment moment) {
    if (!has_happened(moment, failure->ticks))
        return NULL;
    struct failed_call *call = record_new(&failed_call_record);
    call->name = text_within(failure->name, sizeof failure->name);
    call->result = failure->result;
    call->meaning = text_within(failure->meaning, sizeof failure->meaning);
    call->tid = failure->tid;
    call->time_ns = time_ns_of(moment, failure->ticks);
    return call;
}

static void add_totals(struct trace *trace, struct trace_totals *totals,
                       const struct clock_scale *scale) {
    for (uint32_t id = 0; id < totals->count; id++) {
        const struct traced_name *name = trace_totals_find(totals, id);
        if (name)
            *array_push(trace->totals, trace->total_count) =
                (struct name_total){.type = name->type,
                                    .name = stored_text(name->text),
                                    .count = name->counts.count,
                                    .failures = name->counts.failures,
                                    .completions = name->counts.completions,
                                    .cpu_ns = clock_scale_ns(scale, name->counts.host_ticks),
                                    .gpu_ns = name->counts.device_ns,
                                    .bytes = name->counts.bytes};
    }
}

/* As things stood at that moment, but for the totals. */
static struct trace *trace_of(struct trace_copy *copied, struct moment moment) {
    static struct trace_chunk empty;
    const struct trace_chunk *chunk = copied->chunk ? copied->chunk : &empty;
    struct trace *trace = record_new(&trace_record);
    add_devices(trace, chunk);
    trace->first_failure = failure_of(&chunk->first_failure, moment);
    trace->fatal_failure = failure_of(&chunk->fatal_failure, moment);
    trace->last_failure = failure_of(&chunk->last_failure, moment);
    trace->last_launch = chunk->last_launch;
    trace->last_sync_ns = time_ns_of(moment, last_sync_ticks(chunk, moment));
    trace->unlisted = chunk->unlisted;
    trace->overtaken = is_overtaken(chunk, moment);
    add_launches(trace, chunk, &copied->totals, moment);
    add_totals(trace, &copied->totals, moment.scale);
    return trace;
}

static void copy(struct capture *capture, void *state) {
    struct trace_copy *trace = state;
    trace->chunk = copy_chunk(capture->reader);
    trace_totals_read(&trace->totals, capture->reader);
}

static void finish(struct capture *capture, void *state) {
    struct trace_copy *copied = state;
    if (!copied->chunk && !copied->totals.count)
        return;
    auto_trace struct trace *trace =
        trace_of(copied, (struct moment){&capture->scale, capture->until_ticks});
    struct summary *summary = capture->summary;
    summary->has_trace = draft_add_buffer(capture->draft, TRACE_FILE, trace_to_blob(trace));
    if (trace->last_failure) {
        copied->last_failure = record_copy(&failed_call_record, trace->last_failure);
        capture->last_failed_call = copied->last_failure;
    }
    if (trace->fatal_failure && !summary->gpu_error) {
        summary->gpu_error = record_new(&gpu_error_record);
        summary->gpu_error->name = stored_text_copy(trace->fatal_failure->name);
        summary->gpu_error->meaning = stored_text_copy(trace->fatal_failure->meaning);
    }
}

static void rewrite(struct capture *capture, void *state, struct history_record *record) {
    trace_totals_describe(&((struct trace_copy *)state)->totals, &capture->scale, record);
}

static void done(void *state) {
    struct trace_copy *trace = state;
    free(trace->chunk);
    record_free(&failed_call_record, trace->last_failure);
    trace_totals_done(&trace->totals);
}

const struct source trace_source = {.state_size = sizeof(struct trace_copy),
                                    .copy = copy,
                                    .finish = finish,
                                    .rewrite = rewrite,
                                    .done = done};
