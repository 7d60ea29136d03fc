/* The calls that the recorders have noted, as records and as each library's state in the summary.
 */
#include <sys/param.h>

#include "collectord/base/memory.h"
#include "collectord/model/call_text.h"
#include "collectord/worker/calls.h"
#include "collectord/worker/source.h"
#include "shm/base/text.h"

#define RECORDS_MAX 64
#define PENDING_MAX 32
#define LONG_WAITS_MAX 16
#define WAITS_SPAN_MAX_NS (600 * NS_PER_SECOND)

struct recorded {
    struct calls libraries[LIBRARY_COUNT];
    char **texts; /* of the records */
    size_t text_count;
};

static int64_t time_of(const struct clock_scale *scale, uint64_t ticks) {
    return ticks ? clock_scale_realtime_ns(scale, ticks) : 0;
}

static struct library_call describe_call(const struct calls *calls,
                                         const struct recorded_call *call,
                                         const struct clock_scale *scale) {
    const struct operation *operation = calls_operation(calls, call->operation);
    struct optional peer = optional_if(call->peer >= 0, call->peer);
    int64_t sequence = (int64_t)(call->sequence & INT64_MAX);
    struct library_call out;
    record_init(&library_call_record, &out);
    stored_text_set(&out.name, operation->name);
    out.communicator = call->group;
    out.tid = call->tid;
    out.returned = call->state < CALL_POLLED;
    out.state = call->state;
    out.bytes = optional_if(call->bytes >= 0, call->bytes);
    out.time_ns = time_of(scale, call->ticks);
    out.started_ns = time_of(scale, call->started_ticks);
    out.finished_ns = call->state <= CALL_FAILED ? time_of(scale, call->finished_ticks) : 0;
    if (operation->kind != CALL_SENDS && operation->kind != CALL_RECEIVES) {
        out.sequence = sequence;
        out.root = peer;
        return out;
    }
    out.direction = operation->kind == CALL_SENDS ? DIRECTION_SENDS : DIRECTION_RECEIVES;
    *(operation->kind == CALL_SENDS ? &out.to : &out.from) = peer;
    out.tag = optional_if(call->tag >= 0, call->tag);
    out.nth = sequence;
    return out;
}

/* Leaves out the calls that the incident does not cover. */
static void add_records(struct capture *capture, struct recorded *recorded,
                        const struct calls *calls, const struct library_state *state) {
    const struct recorded_call *first = calls->chunk->calls;
    const struct recorded_call *end = first + calls->count;
    while (end > first && end[-1].ticks > capture->until_ticks)
        end--;
    for (const struct recorded_call *call = end - min_size((size_t)(end - first), RECORDS_MAX);
         call < end; call++) {
        if (call->ticks < capture->from_ticks)
            continue;
        struct library_call described = describe_call(calls, call, &capture->scale);
        char *text = *array_push(recorded->texts, recorded->text_count) =
            call_text(&described, library_group_name(state, call->group), true);
        record_done(&library_call_record, &described);
        capture_add_record(
            capture,
            (struct history_record){.ticks = call->ticks,
                                    .tid = call->tid,
                                    .site = {"", "", calls_operation(calls, call->operation)->name,
                                             library_names[calls->chunk->library], 0, LEVEL_DEBUG},
                                    .message = text,
                                    .length = strlen(text)});
    }
}

/* Past the group's own few, one that may be unfinished is still among the calls. */
static bool find_collective(const struct calls *calls, const struct group *group, uint64_t age,
                            struct collective *out) {
    uint64_t sequence = group->sequence - age;
    *out = group->recent[sequence % RECENT_COLLECTIVE_COUNT];
    for (size_t i = 0; age >= RECENT_COLLECTIVE_COUNT && i < calls->count; i++) {
        const struct recorded_call *call = &calls->chunk->calls[i];
        *out = (struct collective){call->operation, call->peer, call->bytes};
        if (call->group == group->id && call->sequence == sequence &&
            call->state != CALL_FINISHED &&
            calls_operation(calls, call->operation)->kind == CALL_COLLECTIVE)
            return true;
    }
    return age < RECENT_COLLECTIVE_COUNT && *calls_operation(calls, out->operation)->name;
}

static struct library_group describe_group(const struct calls *calls, const struct group *group) {
    char recent_buffer[(RECORDED_CALL_COUNT + RECENT_COLLECTIVE_COUNT) * 44];
    char sizes_buffer[(RECORDED_CALL_COUNT + RECENT_COLLECTIVE_COUNT) * 21];
    struct text recent = text_over(recent_buffer, sizeof recent_buffer);
    struct text sizes = text_over(sizes_buffer, sizeof sizes_buffer);
    struct collective each;
    for (uint64_t age = 0; age < group->sequence && find_collective(calls, group, age, &each);
         age++) {
        const struct operation *operation = calls_operation(calls, each.operation);
        text_append(&recent, age ? " " : "");
        text_append(&recent, operation->name);
        text_append(&recent, each.root >= 0 ? "@" : "");
        if (each.root >= 0)
            text_append_number(&recent, (uint64_t)each.root, 10, 1);
        text_append(&sizes, age ? " " : "");
        if (operation->has_equal_sizes && each.bytes >= 0)
            text_append_number(&sizes, (uint64_t)each.bytes, 10, 1);
        else
            text_append(&sizes, "-");
    }
    return (struct library_group){
        .id = group->id,
        .name = stored_text(group->name),
        .size = group->size,
        .rank = optional_if(group->rank >= 0, group->rank),
        .sequence = (int64_t)(group->sequence & INT64_MAX),
        .queued = group->queued_ticks,
        .recent = stored_text(recent.data),
        .sizes = stored_text(strpbrk(sizes.data, "0123456789") ? sizes.data : "")};
}

static const char *describe_counts(const uint32_t counts[TAG_CLASS_COUNT]) {
    char buffer[TAG_CLASS_COUNT * 12];
    struct text text = text_over(buffer, sizeof buffer);
    size_t count = TAG_CLASS_COUNT;
    while (count > 1 && !counts[count - 1])
        count--;
    for (size_t i = 0; i < count; i++) {
        text_append(&text, i ? " " : "");
        text_append_number(&text, counts[i], 10, 1);
    }
    return stored_text(text.data);
}

static void add_counts(struct library_state *state, const struct calls *calls) {
    const struct collectives_chunk *chunk = calls->chunk;
    for (size_t i = 0; i < chunk->group_count; i++)
        if (chunk->groups[i].id)
            *array_push(state->communicators, state->communicator_count) =
                describe_group(calls, &chunk->groups[i]);
    for (const struct channel *each = chunk->channels; each < chunk->channels + CHANNEL_COUNT;
         each++)
        if (each->key)
            *array_push(state->channels, state->channel_count) =
                (struct library_channel){NULL, each->group, each->peer, describe_counts(each->sent),
                                         describe_counts(each->received)};
    state->lacks_channels = chunk->flags & COLLECTIVES_LOST_CHANNELS;
}

/* The current call is the newest that a thread is in, else the oldest wait, else the newest. */
static void add_calls(struct library_state *state, const struct calls *calls,
                      const struct clock_scale *scale) {
    const struct recorded_call *current = NULL;
    const struct recorded_call *end = calls->chunk->calls + calls->count;
    for (const struct recorded_call *call = calls->chunk->calls; call < end; call++) {
        if (!calls_is_wait(calls, call))
            continue;
        current = !current || call->state >= CALL_POLLED ? call : current;
        if (calls_operation(calls, call->operation)->kind != CALL_WAITS &&
            state->pending_count < PENDING_MAX)
            *array_push(state->pending, state->pending_count) = describe_call(calls, call, scale);
    }
    /* A listener's call, or a poll that was given up, is no place where the rank is. */
    while (!current && end > calls->chunk->calls)
        current = (--end)->state < CALL_POLLED ? end : NULL;
    if (current) {
        state->call = xmalloc(sizeof *state->call);
        *state->call = describe_call(calls, current, scale);
    }
}

static int compare_waits(const void *a, const void *b) {
    return COMPARE(((const struct long_wait *)b)->ticks, ((const struct long_wait *)a)->ticks);
}

static void add_waits(struct library_state *state, const struct calls *calls,
                      const struct clock_scale *scale) {
    struct collectives_chunk *chunk = calls->chunk;
    const struct long_wait *oldest =
        &chunk->long_waits[(chunk->long_wait_count + 1) % LONG_WAIT_COUNT];
    int64_t now_ns = time_of(scale, calls->now_ticks);
    int64_t from_ns = MAX(time_of(scale, oldest->ended_ticks ? oldest->ended_ticks - oldest->ticks
                                                             : chunk->started_ticks),
                          now_ns - WAITS_SPAN_MAX_NS);
    state->progress_ns = time_of(scale, chunk->progress_ticks);
    state->usual_wait_ns = clock_scale_ns(scale, chunk->longest_ticks[1]);
    state->span_ns = chunk->started_ticks ? MAX(now_ns - from_ns, 0) : 0;
    qsort(chunk->long_waits, LONG_WAIT_COUNT, sizeof *chunk->long_waits, compare_waits);
    for (const struct long_wait *each = chunk->long_waits;
         each < chunk->long_waits + LONG_WAIT_COUNT; each++) {
        int64_t ended_ns = time_of(scale, each->ended_ticks);
        if (ended_ns <= from_ns || ended_ns > now_ns)
            continue;
        int64_t ns = MAX(MIN(clock_scale_ns(scale, each->ticks), ended_ns - from_ns), 0);
        state->waited_ns += ns;
        if (state->long_wait_count < LONG_WAITS_MAX)
            *array_push(state->long_waits, state->long_wait_count) =
                (struct library_wait){NULL, each->group, (int64_t)(each->sequence & INT64_MAX), ns};
    }
}

static const char *problem_of(const struct collectives_chunk *chunk) {
    return chunk->flags & COLLECTIVES_UNKNOWN
               ? "its collectives are not recorded, since afterlog does not know this build of "
                 "PyTorch or its backend"
           : chunk->flags & COLLECTIVES_LOST_GROUPS
               ? "it had too many groups or communicators at once, so some are not recorded"
               : NULL;
}

static void copy(struct capture *capture, void *recorded) {
    calls_read(capture->reader, ((struct recorded *)recorded)->libraries);
}

static void finish(struct capture *capture, void *context) {
    struct recorded *recorded = context;
    struct summary *summary = capture->summary;
    if (recorded->libraries[LIBRARY_MPI].chunk && summary->launch && !summary->launch->joined)
        summary->launch->joined = LIBRARY_MPI;
    for (size_t i = 0; i < LIBRARY_COUNT; i++) {
        const struct calls *calls = &recorded->libraries[i];
        if (!calls->chunk)
            continue;
        struct library_state *state = summary->libraries[i] = record_new(&library_state_record);
        stored_text_set(&state->problem, problem_of(calls->chunk));
        if (*state->problem)
            summary_note(summary, "%s", state->problem);
        add_counts(state, calls);
        add_records(capture, recorded, calls, state);
        add_calls(state, calls, &capture->scale);
        add_waits(state, calls, &capture->scale);
        /* After an error marker the rank has moved on. */
        if (capture->evidence && capture->evidence->kind == EVIDENCE_ERROR) {
            record_free(&library_state_record, state);
            summary->libraries[i] = NULL;
        }
    }
}

static void done(void *context) {
    struct recorded *recorded = context;
    for (size_t i = 0; i < recorded->text_count; i++)
        free(recorded->texts[i]);
    free(recorded->texts);
    calls_done(recorded->libraries);
}

static uint64_t newest_ticks(const struct segment_reader *reader) {
    __attribute__((cleanup(done))) struct recorded recorded = {0};
    uint64_t newest = 0;
    calls_read(reader, recorded.libraries);
    for (size_t i = 0; i < LIBRARY_COUNT; i++)
        newest = MAX(newest, calls_newest_ticks(&recorded.libraries[i]));
    return newest;
}

const struct source collectives_source = {.state_size = sizeof(struct recorded),
                                          .copy = copy,
                                          .finish = finish,
                                          .done = done,
                                          .newest_ticks = newest_ticks};
