#include "collectord/cli/trace/timeline.h"

#include "collectord/base/memory.h"
#include "collectord/base/string_index.h"
#include "collectord/cli/stores.h"
#include "collectord/model/codec.h"
#include "collectord/model/trace_text.h"
#include "collectord/store/secrets/redaction.h"

#define NS_PER_US 1000.0
/* Above every thread id of Linux. */
#define FIRST_QUEUE_TID (1 << 23)
#define OPEN_CALLS_MAX 4096
#define LANES_MAX 32
/* A duration and its two times come from the same ticks, and differ only by rounding. */
#define ROUNDING_NS 1000

/* A call, span, kernel or copy, which has a start and a duration. */
struct slice {
    char *name;
    char *type;
    int64_t tid;
    uint64_t launch; /* 0: none */
    int64_t start_ns;
};

struct timeline {
    FILE *out;
    int64_t origin_ns; /* a double has no nanoseconds left for the time since 1970 */
    bool has_events;

    /* Of the current process. */
    int64_t pid;
    struct string_index lanes; /* the tracks that are not threads, by title */
    int64_t *lane_busy_until_ns;
    struct slice *open_calls;
    size_t open_count;
};

static void put_event(struct timeline *timeline, json_t *event) {
    json_object_set_new(event, "pid", json_integer(timeline->pid));
    redaction_note_shown_json(event);
    fputs(timeline->has_events ? ",\n" : "\n", timeline->out);
    json_dumpf(event, timeline->out, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(16));
    json_decref(event);
    timeline->has_events = true;
}

static void put_name(struct timeline *timeline, const char *kind, int64_t tid, json_t *name) {
    put_event(timeline, json_pack("{ss ss sI s{so*}}", "ph", "M", "name", kind, "tid",
                                  (json_int_t)tid, "args", "name", name));
}

static json_t *json_us(int64_t ns) {
    return json_real((double)ns / NS_PER_US);
}

static json_t *json_moment(const struct timeline *timeline, int64_t time_ns) {
    return json_us((int64_t)((uint64_t)time_ns - (uint64_t)timeline->origin_ns));
}

static json_t *json_string_or_empty(const char *text) {
    json_t *string = json_string(text);
    return string ? string : json_string("");
}

static void slice_done(struct slice *slice) {
    free(slice->name);
    free(slice->type);
}

/* Frees the slice. `key` and `value` are its last argument. */
static void put_slice(struct timeline *timeline, struct slice slice, int64_t end_ns,
                      const char *key, json_t *value) {
    int64_t duration_ns =
        end_ns > slice.start_ns ? (int64_t)((uint64_t)end_ns - slice.start_ns) : 0;
    put_event(timeline,
              json_pack("{ss so so sI s{so* so} so so}", "ph", "X", "name",
                        json_string_or_empty(slice.name), "cat", json_string_or_empty(slice.type),
                        "tid", (json_int_t)slice.tid, "args", "launch",
                        slice.launch ? json_count(slice.launch) : NULL, key, value, "ts",
                        json_moment(timeline, slice.start_ns), "dur", json_us(duration_ns)));
    slice_done(&slice);
}

/* Perfetto drops a slice that overlaps another in part, as the nodes of a graph may. */
static int64_t lane_tid(struct timeline *timeline, const char *title, int64_t start_ns,
                        int64_t end_ns) {
    for (int lane = 1;; lane++) {
        auto_free char *name = string_printf(lane == 1 ? "%s" : "%s (%d)", title, lane);
        size_t count = timeline->lanes.count;
        size_t index = string_index_add(&timeline->lanes, name);
        int64_t tid = FIRST_QUEUE_TID + (int64_t)index;
        if (index == count) {
            array_push(timeline->lane_busy_until_ns, count);
            put_name(timeline, "thread_name", tid, json_string(name));
        }
        if (timeline->lane_busy_until_ns[index] <= start_ns || lane == LANES_MAX) {
            timeline->lane_busy_until_ns[index] = end_ns;
            return tid;
        }
    }
}

/* The spans of coroutines need not nest, nor need one that ends in another thread. */
static void move_if_overlapping(struct timeline *timeline, struct slice *call, int64_t end_ns) {
    for (size_t i = timeline->open_count;
         i-- > 0 && timeline->open_calls[i].start_ns > call->start_ns;)
        if (timeline->open_calls[i].tid == call->tid) {
            auto_free char *title = string_printf("thread %ld, overlapping", call->tid);
            call->tid = lane_tid(timeline, title, call->start_ns, end_ns);
            return;
        }
}

static struct slice take_call(struct timeline *timeline, size_t index) {
    struct slice call = timeline->open_calls[index];
    memmove(timeline->open_calls + index, timeline->open_calls + index + 1,
            (--timeline->open_count - index) * sizeof call);
    return call;
}

/* Replaces `ended` by its open call, which may be in another thread, unless that is overwritten. */
static struct slice take_beginning(struct timeline *timeline, struct slice ended) {
    for (int in_same_thread = 1; in_same_thread >= 0; in_same_thread--)
        for (size_t i = timeline->open_count; i-- > 0;) {
            const struct slice *call = &timeline->open_calls[i];
            if (llabs(call->start_ns - ended.start_ns) <= ROUNDING_NS &&
                strcmp(call->name, ended.name) == 0 && strcmp(call->type, ended.type) == 0 &&
                (!in_same_thread || call->tid == ended.tid)) {
                slice_done(&ended);
                return take_call(timeline, i);
            }
        }
    return ended;
}

static void put_unfinished(struct timeline *timeline, int64_t end_ns) {
    put_slice(timeline, take_call(timeline, 0), end_ns, "unfinished", json_true());
}

static void add_event(struct timeline *timeline, const struct trace_line *line, const char *type,
                      int64_t tid, int64_t time_ns) {
    int64_t duration_ns = (int64_t)min_size(line->duration_ns, (uint64_t)time_ns);
    struct slice slice = {xstrndup(line->name, line->name_length), xstrdup(type), tid, line->launch,
                          line->start_ns > 0 ? line->start_ns : time_ns - duration_ns};
    if (line->verb == VERB_COMPLETE) {
        int64_t end_ns = (int64_t)((uint64_t)slice.start_ns + duration_ns);
        auto_free char *title = string_printf("GPU %d stream %#lx", line->device, line->stream);
        slice.tid = lane_tid(timeline, title, slice.start_ns, end_ns);
        put_slice(timeline, slice, end_ns, "bytes", json_count(line->bytes));
    } else if (line->verb == VERB_LEAVE) {
        slice = take_beginning(timeline, slice);
        move_if_overlapping(timeline, &slice, time_ns);
        put_slice(timeline, slice, time_ns, "result", json_integer(line->result));
    } else {
        if (timeline->open_count == OPEN_CALLS_MAX)
            put_unfinished(timeline, time_ns);
        slice.start_ns = time_ns;
        timeline->open_calls[timeline->open_count++] = slice;
    }
}

static void add_record(struct timeline *timeline, const struct log_record *record,
                       int64_t time_ns) {
    const char *const *fields = record->fields;
    int64_t tid = strtoll(fields[LOG_TID], NULL, 10);
    const char *type = record_trace_type(record);
    struct trace_line line;
    if (type && trace_line_parse(fields[LOG_MESSAGE], &line) && line.verb != VERB_SYNC) {
        add_event(timeline, &line, type, tid, time_ns);
        return;
    }
    json_t *instant = json_pack("{ss ss ss ss sI so}", "ph", "i", "s", "t", "name",
                                fields[LOG_MESSAGE], "cat", type ? type : fields[LOG_LEVEL], "tid",
                                (json_int_t)tid, "ts", json_moment(timeline, time_ns));
    if (instant)
        put_event(timeline, instant);
}

static void put_process_name(struct timeline *timeline, const struct summary *summary) {
    auto_free char *rank =
        summary->rank.known ? string_printf("rank %ld, ", summary->rank.value) : xstrdup("");
    put_name(timeline, "process_name", 0,
             json_sprintf("%s%s, pid %ld on %s", rank, path_base(summary->executable), summary->pid,
                          summary->host));
}

static bool add_process(struct timeline *timeline, const struct incident *incident) {
    put_process_name(timeline, incident->summary);
    int64_t end_ns = incident->summary->time_ns;
    struct log_reader *reader = log_reader_new(incident_open(incident, LOG_FILE));
    for (struct log_record record; !ferror(timeline->out) && log_reader_next(reader, &record);) {
        int64_t time_ns = stored_time_ns(record.fields[LOG_TIME]);
        end_ns = time_ns > end_ns ? time_ns : end_ns;
        add_record(timeline, &record, time_ns > 0 ? time_ns : 0);
    }
    while (timeline->open_count)
        put_unfinished(timeline, end_ns);
    string_index_done(&timeline->lanes);
    free(timeline->lane_busy_until_ns);
    timeline->lane_busy_until_ns = NULL;
    return log_reader_finish(reader, incident);
}

bool timeline_write(FILE *out, struct incident *const *incidents, size_t count) {
    auto_free struct slice *open_calls = xcalloc(OPEN_CALLS_MAX, sizeof *open_calls);
    struct timeline timeline = {out, INT64_MAX, .open_calls = open_calls};
    for (size_t i = 0; i < count; i++) {
        int64_t started_ns = incident_load(incidents[i]) ? incidents[i]->summary->started_ns : 0;
        if (started_ns && started_ns < timeline.origin_ns)
            timeline.origin_ns = started_ns;
        incident_unload(incidents[i]);
    }
    timeline.origin_ns = timeline.origin_ns == INT64_MAX ? 0 : timeline.origin_ns;
    bool is_whole = true;
    fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[", out);
    for (size_t i = 0; i < count; i++) {
        /* Not the real pid, which processes on two hosts may share. */
        timeline.pid = (int64_t)i + 1;
        bool is_loaded = incident_load(incidents[i]);
        if (!is_loaded)
            complain_of_damage(incidents[i], incidents[i]->problem);
        is_whole &= is_loaded && add_process(&timeline, incidents[i]);
        incident_unload(incidents[i]);
    }
    fputs("\n]}\n", out);
    return is_whole;
}
