#include "collectord/cli/trace/timeline.h"

#include "collectord/base/memory.h"
#include "collectord/cli/stores.h"
#include "collectord/model/json_values.h"
#include "collectord/model/trace_text.h"
#include "collectord/store/secrets/redaction.h"

#define NS_PER_US 1000.0
/* Above every thread id of Linux. */
#define FIRST_QUEUE_TID (1 << 23)
#define OPEN_CALLS_MAX 4096
#define LANES_MAX 32
/* A duration and its two times come from the same ticks, and differ only by rounding. */
#define ROUNDING_NS 1000

struct open_call {
    json_t *event; /* lacks only its duration */
    int64_t time_ns;
};

struct timeline {
    FILE *out;
    int64_t origin_ns; /* a double has no nanoseconds left for the time since 1970 */
    bool has_events;

    /* Of the current process. */
    json_int_t pid;
    json_t *tracks;
    struct open_call *open_calls;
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

static void put_name(struct timeline *timeline, const char *kind, json_int_t tid, json_t *name) {
    put_event(timeline, json_pack("{ss ss sI s{so*}}", "ph", "M", "name", kind, "tid", tid, "args",
                                  "name", name));
}

static json_t *json_us(int64_t ns) {
    return json_real((double)ns / NS_PER_US);
}

static json_t *json_moment(const struct timeline *timeline, int64_t time_ns) {
    return json_us((int64_t)((uint64_t)time_ns - (uint64_t)timeline->origin_ns));
}

static json_t *slice_new(const struct trace_line *line, const char *type, json_int_t tid) {
    json_t *name = json_stringn(line->name, line->name_length);
    return json_pack("{ss so ss? sI s{}}", "ph", "X", "name", name ? name : json_string(""), "cat",
                     type, "tid", tid, "args");
}

static void set_argument(json_t *event, const char *key, json_t *value) {
    json_object_set_new(json_object_get(event, "args"), key, value);
}

static void put_slice(struct timeline *timeline, json_t *event, int64_t start_ns, int64_t end_ns) {
    json_object_set_new(event, "ts", json_moment(timeline, start_ns));
    json_object_set_new(event, "dur",
                        json_us(end_ns > start_ns ? (int64_t)((uint64_t)end_ns - start_ns) : 0));
    put_event(timeline, event);
}

/* Perfetto drops a slice that overlaps another in part, as the nodes of a graph may. */
static json_int_t lane_tid(struct timeline *timeline, const char *title, int64_t start_ns,
                           int64_t end_ns) {
    for (int lane = 1;; lane++) {
        auto_free char *name = string_printf(lane == 1 ? "%s" : "%s (%d)", title, lane);
        json_t *track = json_object_get(timeline->tracks, name);
        if (!track) {
            json_int_t tid = FIRST_QUEUE_TID + (json_int_t)json_object_size(timeline->tracks);
            json_object_set_new(timeline->tracks, name, track = json_pack("{sI}", "tid", tid));
            put_name(timeline, "thread_name", tid, json_string(name));
        }
        if (member_integer(track, "busy_until") > start_ns && lane < LANES_MAX)
            continue;
        json_object_set_new(track, "busy_until", json_integer(end_ns));
        return member_integer(track, "tid");
    }
}

static json_int_t queue_tid(struct timeline *timeline, const struct trace_line *line,
                            int64_t start_ns, int64_t end_ns) {
    auto_free char *title = string_printf("GPU %d stream %#lx", line->device, line->stream);
    return lane_tid(timeline, title, start_ns, end_ns);
}

/* The spans of coroutines need not nest, nor need one that ends in another thread. */
static void move_if_overlapping(struct timeline *timeline, struct open_call call, int64_t end_ns) {
    json_int_t tid = member_integer(call.event, "tid");
    for (size_t i = timeline->open_count;
         i-- > 0 && timeline->open_calls[i].time_ns > call.time_ns;)
        if (member_integer(timeline->open_calls[i].event, "tid") == tid) {
            auto_free char *title = string_printf("thread %lld, overlapping", tid);
            json_object_set_new(call.event, "tid",
                                json_integer(lane_tid(timeline, title, call.time_ns, end_ns)));
            return;
        }
}

static bool is_same_call(const json_t *a, const json_t *b, bool in_same_thread) {
    return strcmp(member_text(a, "name"), member_text(b, "name")) == 0 &&
           strcmp(member_text(a, "cat"), member_text(b, "cat")) == 0 &&
           (!in_same_thread || member_integer(a, "tid") == member_integer(b, "tid"));
}

static struct open_call take_call(struct timeline *timeline, size_t index) {
    struct open_call call = timeline->open_calls[index];
    memmove(timeline->open_calls + index, timeline->open_calls + index + 1,
            (--timeline->open_count - index) * sizeof call);
    return call;
}

/* Its beginning may be in another thread, or overwritten. Takes `slice` over. */
static struct open_call take_beginning(struct timeline *timeline, struct open_call slice) {
    for (int in_same_thread = 1; in_same_thread >= 0; in_same_thread--)
        for (size_t i = timeline->open_count; i-- > 0;) {
            const struct open_call *call = &timeline->open_calls[i];
            if (llabs(call->time_ns - slice.time_ns) <= ROUNDING_NS &&
                is_same_call(call->event, slice.event, in_same_thread)) {
                json_decref(slice.event);
                return take_call(timeline, i);
            }
        }
    return slice;
}

static void put_unfinished(struct timeline *timeline, int64_t end_ns) {
    struct open_call call = take_call(timeline, 0);
    set_argument(call.event, "unfinished", json_true());
    put_slice(timeline, call.event, call.time_ns, end_ns);
}

static void add_event(struct timeline *timeline, const struct trace_line *line, const char *type,
                      json_int_t tid, int64_t time_ns) {
    int64_t duration_ns = (int64_t)min_size(line->duration_ns, (uint64_t)time_ns);
    int64_t start_ns = line->start_ns > 0 ? line->start_ns : time_ns - duration_ns;
    int64_t end_ns = (int64_t)((uint64_t)start_ns + duration_ns);
    json_t *slice =
        slice_new(line, type,
                  line->verb == VERB_COMPLETE ? queue_tid(timeline, line, start_ns, end_ns) : tid);
    if (line->launch)
        set_argument(slice, "launch", json_count(line->launch));
    if (line->verb == VERB_COMPLETE) {
        set_argument(slice, "bytes", json_count(line->bytes));
        put_slice(timeline, slice, start_ns, end_ns);
    } else if (line->verb == VERB_LEAVE) {
        struct open_call call = take_beginning(timeline, (struct open_call){slice, start_ns});
        set_argument(call.event, "result", json_integer(line->result));
        move_if_overlapping(timeline, call, time_ns);
        put_slice(timeline, call.event, call.time_ns, time_ns);
    } else {
        if (timeline->open_count == OPEN_CALLS_MAX)
            put_unfinished(timeline, time_ns);
        timeline->open_calls[timeline->open_count++] = (struct open_call){slice, time_ns};
    }
}

static void add_record(struct timeline *timeline, const struct log_record *record,
                       int64_t time_ns) {
    const char *const *fields = record->fields;
    json_int_t tid = strtoll(fields[LOG_TID], NULL, 10);
    const char *type = record_trace_type(record);
    struct trace_line line;
    if (type && trace_line_parse(fields[LOG_MESSAGE], &line) && line.verb != VERB_SYNC) {
        add_event(timeline, &line, type, tid, time_ns);
        return;
    }
    json_t *instant = json_pack("{ss ss ss ss sI so}", "ph", "i", "s", "t", "name",
                                fields[LOG_MESSAGE], "cat", type ? type : fields[LOG_LEVEL], "tid",
                                tid, "ts", json_moment(timeline, time_ns));
    if (instant)
        put_event(timeline, instant);
}

static void put_process_name(struct timeline *timeline, const json_t *summary) {
    auto_free char *rank = member_is_set(summary, "rank")
                               ? string_printf("rank %lld, ", member_integer(summary, "rank"))
                               : xstrdup("");
    put_name(timeline, "process_name", 0,
             json_sprintf("%s%s, pid %lld on %s", rank,
                          path_base(member_text(summary, "executable")),
                          member_integer(summary, "pid"), member_text(summary, "host")));
}

static bool add_process(struct timeline *timeline, const struct incident *incident) {
    json_object_clear(timeline->tracks);
    put_process_name(timeline, incident->summary);
    int64_t end_ns = member_time_ns(incident->summary, "time");
    struct log_reader *reader = log_reader_new(incident_open(incident, LOG_FILE));
    for (struct log_record record; !ferror(timeline->out) && log_reader_next(reader, &record);) {
        int64_t time_ns = stored_time_ns(record.fields[LOG_TIME]);
        end_ns = time_ns > end_ns ? time_ns : end_ns;
        add_record(timeline, &record, time_ns > 0 ? time_ns : 0);
    }
    while (timeline->open_count)
        put_unfinished(timeline, end_ns);
    return log_reader_finish(reader, incident);
}

bool timeline_write(FILE *out, struct incident *const *incidents, size_t count) {
    json_auto_t *tracks = json_object();
    auto_free struct open_call *open_calls = xcalloc(OPEN_CALLS_MAX, sizeof *open_calls);
    struct timeline timeline = {out, INT64_MAX, .tracks = tracks, .open_calls = open_calls};
    for (size_t i = 0; i < count; i++) {
        int64_t started_ns =
            incident_load(incidents[i]) ? member_time_ns(incidents[i]->summary, "started") : 0;
        if (started_ns && started_ns < timeline.origin_ns)
            timeline.origin_ns = started_ns;
        incident_unload(incidents[i]);
    }
    timeline.origin_ns = timeline.origin_ns == INT64_MAX ? 0 : timeline.origin_ns;
    bool is_whole = true;
    fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[", out);
    for (size_t i = 0; i < count; i++) {
        /* Not its pid, which processes on two hosts may share. */
        timeline.pid = (json_int_t)i + 1;
        bool is_loaded = incident_load(incidents[i]);
        if (!is_loaded)
            complain_of_damage(incidents[i], incidents[i]->problem);
        is_whole &= is_loaded && add_process(&timeline, incidents[i]);
        incident_unload(incidents[i]);
    }
    fputs("\n]}\n", out);
    return is_whole;
}
