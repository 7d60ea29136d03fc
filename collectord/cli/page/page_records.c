#include "collectord/cli/page/page_records.h"

#include "collectord/base/memory.h"
#include "collectord/cli/page/page_json.h"
#include "collectord/cli/progress.h"
#include "collectord/cli/records/last_records.h"
#include "collectord/cli/records/log_overlap.h"
#include "collectord/cli/stores.h"
#include "collectord/model/codec.h"
#include "shm/format/site.h"

#define NAME_SIZE 80
#define KIB ((size_t)1024)
/* A lane from after the failure takes a record in one of so many turns. */
#define TURNS_PER_LATER_RECORD 4

enum tier {
    TIER_FOCUS,
    TIER_SUSPECTS,
    TIER_OTHERS,
    TIER_COUNT,
};

/* The ranks of a tier share its records and bytes evenly. docs/jobs.md states these. */
static const struct budget {
    size_t records;
    size_t bytes;
    size_t records_each;
    size_t message_size;
} budgets[TIER_COUNT] = {
    [TIER_FOCUS] = {10000, 2048 * KIB, 10000, PAGE_TEXT_SIZE_MAX},
    [TIER_SUSPECTS] = {10000, 2048 * KIB, 2000, 500},
    [TIER_OTHERS] = {40000, 6144 * KIB, 1000, 240},
};

/* The incidents of one rank, or those of no rank, by time. */
struct rank_log {
    const struct incident_facts *incidents;
    size_t count;
    enum tier tier;
    size_t place_in_tier;
    json_t *json;
};

struct rank_logs {
    struct rank_log *items;
    size_t count;
    size_t count_in_tier[TIER_COUNT];
    const struct incident_facts *focus;
    int64_t origin_ns;
};

/*
 * A rank's records are sorted into lanes, which take turns at its budget, so that none crowds out
 * another. Each process has one for every combination of these flags.
 */
enum {
    LANE_LATER = 1,            /* from after the failure */
    LANE_OF_OTHER_THREADS = 2, /* than the one that failed */
    LANES_PER_PROCESS = 4,
};

struct lane {
    struct last_records last;
    uint64_t total;
    json_t *taken; /* newest first */
};

struct rank_reader {
    const struct rank_logs *logs;
    struct lane *lanes; /* a process has those at the index of its newest incident */
    size_t lane_count;
    uint64_t total;
    bool is_damaged;
};

static bool is_same_image(const struct incident_facts *a, const struct incident_facts *b) {
    return a->started_ns == b->started_ns && facts_is_same_process(a, b);
}

/* `share` is NULL for the newest incident of a process, whose records all count. */
static void read_incident(struct rank_reader *reader, const struct incident_facts *facts,
                          struct log_share *share, struct lane *lanes) {
    const struct incident_facts *focus = reader->logs->focus;
    int64_t tid = focus && focus->incident->summary && is_same_image(focus, facts)
                      ? focus->incident->summary->tid
                      : 0;
    char buffer[TIME_TEXT_LENGTH + 1];
    struct text origin = text_over(buffer, sizeof buffer);
    text_append_time(&origin, reader->logs->origin_ns);
    struct log_reader *log = log_reader_new(incident_open(facts->incident, LOG_FILE));
    for (struct log_record record; log_reader_next(log, &record);) {
        if (share && !log_share_takes(share, &record))
            continue;
        size_t lane = strcmp(record.fields[LOG_TIME], origin.data) > 0 ? LANE_LATER : 0;
        if (tid && strtoll(record.fields[LOG_TID], NULL, 10) != tid)
            lane |= LANE_OF_OTHER_THREADS;
        last_records_add(&lanes[lane].last, &record, reader->total++);
        lanes[lane].total++;
    }
    reader->is_damaged |= !log_reader_finish(log, facts->incident);
}

/* Each record once, as in `afterlog log --job`. */
static void read_rank(struct rank_reader *reader, const struct rank_log *log) {
    auto_free struct log_share *shares = xcalloc(log->count, sizeof *shares);
    auto_free size_t *newest = xcalloc(log->count, sizeof *newest);
    for (size_t i = log->count; i-- > 0;) {
        size_t next = i + 1;
        while (next < log->count && !is_same_image(&log->incidents[i], &log->incidents[next]))
            next++;
        newest[i] = next < log->count ? newest[next] : i;
        if (next == log->count)
            continue;
        if (next == newest[i])
            log_share_init(&shares[next], log->incidents[next].incident, NULL);
        log_share_init(&shares[i], log->incidents[i].incident, &shares[next]);
    }
    for (size_t i = 0; i < log->count; i++)
        read_incident(reader, &log->incidents[i], newest[i] == i ? NULL : &shares[i],
                      reader->lanes + newest[i] * LANES_PER_PROCESS);
    for (size_t i = 0; i < log->count; i++)
        log_share_done(&shares[i]);
}

static json_t *record_json(const struct log_record *record, size_t message_size,
                           int64_t origin_ns) {
    const char *const *fields = record->fields;
    auto_free char *place = concat(path_base(fields[LOG_FILE_NAME]), *fields[LOG_LINE] ? ":" : "",
                                   fields[LOG_LINE], NULL);
    return json_pack("[IiIooo]", (json_int_t)(stored_time_ns(fields[LOG_TIME]) - origin_ns),
                     level_parse(fields[LOG_LEVEL]), strtoll(fields[LOG_TID], NULL, 10),
                     page_text(fields[LOG_COMPONENT], NAME_SIZE), page_text(place, NAME_SIZE),
                     page_text(fields[LOG_MESSAGE], message_size));
}

/* Takes the lanes' newest records until either limit is reached. The first one always fits. */
static void take_turns(struct rank_reader *reader, size_t count_max, size_t bytes_max,
                       size_t message_size) {
    size_t left = 0;
    for (size_t i = 0; i < reader->lane_count; i++)
        left += reader->lanes[i].last.slot_count;
    left = min_size(left, count_max);
    for (size_t turn = 1, bytes = 0; left; turn++)
        for (size_t i = 0; left && i < reader->lane_count; i++) {
            struct lane *lane = &reader->lanes[i];
            size_t untaken = lane->last.slot_count - json_array_size(lane->taken);
            if (!untaken || ((i & LANE_LATER) && turn % TURNS_PER_LATER_RECORD))
                continue;
            json_auto_t *record = record_json(&last_records_get(&lane->last, untaken - 1)->record,
                                              message_size, reader->logs->origin_ns);
            size_t size = page_json_write(NULL, record) + strlen(",");
            if (bytes && bytes + size > bytes_max)
                return;
            bytes += size;
            json_array_append(lane->taken, record);
            left--;
        }
}

static void make_rank_json(void *context, size_t index) {
    const struct rank_logs *logs = context;
    struct rank_log *log = &logs->items[index];
    const struct budget *budget = &budgets[log->tier];
    size_t sharers = logs->count_in_tier[log->tier];
    /* With more ranks than records, the lowest ranks get one each. */
    size_t share = sharers > budget->records
                       ? log->place_in_tier < budget->records
                       : min_size(budget->records / sharers, budget->records_each);
    struct rank_reader reader = {.logs = logs, .lane_count = log->count * LANES_PER_PROCESS};
    auto_free struct lane *lanes = reader.lanes = xcalloc(reader.lane_count, sizeof *lanes);
    for (size_t i = 0; i < reader.lane_count; i++)
        lanes[i] = (struct lane){.last.limit = share, .taken = json_array()};
    read_rank(&reader, log);
    take_turns(&reader, share, budget->bytes / sharers, budget->message_size);

    json_t *records = json_array();
    uint64_t later_left_out = 0;
    for (size_t i = 0; i < reader.lane_count; i++) {
        for (size_t at = json_array_size(lanes[i].taken); at-- > 0;)
            json_array_append(records, json_array_get(lanes[i].taken, at));
        later_left_out += i & LANE_LATER ? lanes[i].total - json_array_size(lanes[i].taken) : 0;
        json_decref(lanes[i].taken);
        last_records_done(&lanes[i].last);
    }
    log->json = json_pack("{si sI so* so* so}", "rank", log->incidents->rank, "total",
                          (json_int_t)reader.total, "later_left_out",
                          later_left_out ? json_count(later_left_out) : NULL, "damaged",
                          reader.is_damaged ? json_true() : NULL, "records", records);
}

static enum tier tier_of(const struct verdict *verdict, const struct incident_facts *focus,
                         int32_t rank) {
    if (focus && focus->rank == rank)
        return TIER_FOCUS;
    return rank >= 0 && (size_t)rank < verdict->job->size &&
                   verdict->finding.ranks[rank].state == RANK_SUSPECT
               ? TIER_SUSPECTS
               : TIER_OTHERS;
}

json_t *page_records(const struct verdict *verdict, const struct incident_facts *focus,
                     int64_t origin_ns) {
    const struct job *job = verdict->job;
    struct rank_logs logs = {.focus = focus, .origin_ns = origin_ns};
    for (const struct incident_facts *each = job->incidents; each < job->incidents + job->count;
         each++) {
        enum tier tier = tier_of(verdict, focus, each->rank);
        if (each == job->incidents || each->rank != each[-1].rank)
            *array_push(logs.items, logs.count) = (struct rank_log){
                .incidents = each, .tier = tier, .place_in_tier = logs.count_in_tier[tier]++};
        logs.items[logs.count - 1].count++;
    }
    progress_for("Reading logs", logs.count, make_rank_json, &logs);
    json_t *array = json_array();
    for (size_t i = 0; i < logs.count; i++)
        json_array_append_new(array, logs.items[i].json);
    free(logs.items);
    return array;
}
