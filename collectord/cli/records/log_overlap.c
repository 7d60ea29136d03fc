#include "collectord/cli/records/log_overlap.h"

#include "collectord/base/memory.h"
#include "collectord/cli/records/last_records.h"
#include "collectord/model/record.h"
#include "shm/base/clock.h"

/*
 * Each incident converts ticks to times with clock readings of its own, so a record's time differs
 * a little between two. The same record is the nearest one with equal text within this span.
 */
#define DRIFT_MAX_NS NS_PER_SECOND

struct thread_share {
    const struct log_record *seam; /* NULL: the later incidents lack the thread */
    struct kept_record first;      /* the thread's oldest record in this incident */
    uint64_t seen;
    uint64_t before_seam;
    uint64_t taken;
    int64_t match_distance_ns; /* past DRIFT_MAX_NS while the seam's record has not been met */
};

static const struct log_record *find_seam(const struct log_share *later, const char *tid) {
    size_t index;
    while (later && !string_index_find(&later->tids, tid, &index))
        later = later->later;
    if (!later)
        return NULL;
    const struct thread_share *thread = &later->threads[index];
    return thread->before_seam ? &thread->first.record : thread->seam;
}

static bool has_same_text(const struct log_record *a, const struct log_record *b) {
    for (enum log_field field = LOG_MESSAGE; field > LOG_TIME; field--)
        if (strcmp(a->fields[field], b->fields[field]) != 0)
            return false;
    return true;
}

static void count_record(struct thread_share *thread, const struct log_record *record) {
    const char *time = record->fields[LOG_TIME];
    const char *seam_time = thread->seam ? thread->seam->fields[LOG_TIME] : NULL;
    int64_t distance_ns = seam_time && has_same_text(record, thread->seam)
                              ? llabs(stored_time_ns(time) - stored_time_ns(seam_time))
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

void log_share_init(struct log_share *share, const struct incident *incident,
                    const struct log_share *later) {
    *share = (struct log_share){.later = later};
    size_t count = 0;
    struct log_reader *reader = log_reader_new(incident_open(incident, LOG_FILE));
    for (struct log_record record; log_reader_next(reader, &record);) {
        size_t index = string_index_add(&share->tids, record.fields[LOG_TID]);
        if (index == count) {
            *array_push(share->threads, count) = (struct thread_share){
                find_seam(later, record.fields[LOG_TID]), .match_distance_ns = DRIFT_MAX_NS + 1};
            kept_record_set(&share->threads[index].first, &record);
        }
        count_record(&share->threads[index], &record);
    }
    log_reader_free(reader);
}

void log_share_done(struct log_share *share) {
    for (size_t i = 0; i < share->tids.count; i++)
        free(share->threads[i].first.storage);
    free(share->threads);
    string_index_done(&share->tids);
}

bool log_share_takes(struct log_share *share, struct log_record *record) {
    size_t index;
    if (!string_index_find(&share->tids, record->fields[LOG_TID], &index))
        return false;
    struct thread_share *thread = &share->threads[index];
    if (thread->taken++ >= thread->before_seam)
        return false;
    /* Drift must not put the record after those that followed it. */
    if (thread->seam && strcmp(record->fields[LOG_TIME], thread->seam->fields[LOG_TIME]) > 0)
        record->fields[LOG_TIME] = thread->seam->fields[LOG_TIME];
    return true;
}
