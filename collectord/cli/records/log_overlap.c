#include "collectord/cli/records/log_overlap.h"

#include "collectord/base/memory.h"
#include "collectord/model/json_values.h"
#include "shm/base/clock.h"

/*
 * Each incident converts ticks to times with clock readings of its own, so a record's time differs
 * a little between two. It is known again by its text, as the nearest such one within this span.
 */
#define DRIFT_MAX_NS NS_PER_SECOND

struct thread {
    json_t *seam;  /* the thread's oldest record in the later incidents, or NULL */
    json_t *first; /* its oldest in this one */
    json_int_t seen;
    json_int_t before_seam;
    int64_t match_distance_ns; /* past DRIFT_MAX_NS while the seam's record has not been met */
};

static json_t *copy_of(const struct log_record *record) {
    json_t *fields = json_array();
    for (size_t i = 0; i < LOG_FIELD_COUNT; i++)
        json_array_append_new(fields, json_string_nocheck(record->fields[i]));
    return fields;
}

static const char *field_of(const json_t *copy, enum log_field field) {
    return json_string_value(json_array_get(copy, field));
}

static bool has_same_text(const struct log_record *record, const json_t *copy) {
    for (enum log_field field = LOG_MESSAGE; field > LOG_TIME; field--)
        if (strcmp(record->fields[field], field_of(copy, field)) != 0)
            return false;
    return true;
}

static int64_t time_ns(const char *text) {
    json_auto_t *object = json_pack("{s:o}", "time", json_string_nocheck(text));
    return member_time_ns(object, "time");
}

static void count_record(struct thread *thread, const struct log_record *record) {
    const char *time = record->fields[LOG_TIME];
    const char *seam_time = field_of(thread->seam, LOG_TIME);
    int64_t distance_ns = seam_time && has_same_text(record, thread->seam)
                              ? llabs(time_ns(time) - time_ns(seam_time))
                              : INT64_MAX;
    if (distance_ns < thread->match_distance_ns) {
        thread->match_distance_ns = distance_ns;
        thread->before_seam = thread->seen;
    } else if (thread->match_distance_ns > DRIFT_MAX_NS &&
               (!seam_time || strcmp(time, seam_time) < 0)) {
        thread->before_seam = thread->seen + 1;
    }
    thread->seen++;
}

json_t *log_overlap_share(json_t *known, const struct incident *incident) {
    auto_free struct thread *threads = NULL;
    size_t count = 0;
    json_auto_t *index_of_tid = json_object();
    struct log_reader *reader = log_reader_new(incident_open(incident, LOG_FILE));
    for (struct log_record record; log_reader_next(reader, &record);) {
        const char *tid = record.fields[LOG_TID];
        if (!threads || !json_object_get(index_of_tid, tid)) {
            json_object_set_new_nocheck(index_of_tid, tid, json_integer((json_int_t)count));
            *array_push(threads, count) =
                (struct thread){json_object_get(known, tid), copy_of(&record),
                                .match_distance_ns = DRIFT_MAX_NS + 1};
        }
        count_record(&threads[member_integer(index_of_tid, tid)], &record);
    }
    log_reader_free(reader);

    json_t *share = json_object();
    for (size_t i = 0; i < count; i++) {
        json_auto_t *first = threads[i].first;
        if (!threads[i].before_seam)
            continue;
        const char *tid = field_of(first, LOG_TID);
        json_object_set_new_nocheck(
            share, tid,
            json_pack("[I,O?]", threads[i].before_seam, json_array_get(threads[i].seam, LOG_TIME)));
        json_object_set_nocheck(known, tid, first);
    }
    return share;
}

bool log_share_takes(json_t *share, struct log_record *record) {
    const json_t *thread = json_object_get(share, record->fields[LOG_TID]);
    json_t *left = json_array_get(thread, 0);
    if (!json_integer_value(left))
        return false;
    json_integer_set(left, json_integer_value(left) - 1);
    /* Drift must not put it after the records that followed it. */
    const char *seam_time = json_string_value(json_array_get(thread, 1));
    if (seam_time && strcmp(record->fields[LOG_TIME], seam_time) > 0)
        record->fields[LOG_TIME] = seam_time;
    return true;
}
