#include "collectord/cli/page/page_records.h"

#include "collectord/base/memory.h"
#include "collectord/cli/page/page_json.h"
#include "collectord/cli/progress.h"
#include "collectord/cli/records/last_records.h"
#include "collectord/cli/stores.h"
#include "collectord/model/codec.h"
#include "shm/format/site.h"

#define NAME_SIZE 80
#define KIB ((size_t)1024)

enum tier {
    TIER_FOCUS,
    TIER_SUSPECTS,
    TIER_OTHERS,
    TIER_COUNT,
};

/* The logs of a tier share its records and bytes evenly. docs/jobs.md states these. */
static const struct budget {
    size_t records;
    size_t bytes;
    size_t records_each;
    size_t message_size;
} budgets[TIER_COUNT] = {
    [TIER_FOCUS] = {10000, 2048 * KIB, 5000, PAGE_TEXT_SIZE_MAX},
    [TIER_SUSPECTS] = {10000, 2048 * KIB, 2000, 500},
    [TIER_OTHERS] = {40000, 6144 * KIB, 1000, 240},
};

struct source {
    const struct incident_facts *facts;
    enum tier tier;
    size_t place_in_tier;
    json_int_t tid;    /* 0: every thread */
    bool excludes_tid; /* all threads but that one */
    json_t *json;
};

struct sources {
    struct source *items;
    size_t count;
    size_t count_in_tier[TIER_COUNT];
    int64_t origin_ns;
};

static void add_source(struct sources *sources, struct source source) {
    source.place_in_tier = sources->count_in_tier[source.tier]++;
    *array_push(sources->items, sources->count) = source;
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

/* The newest records that fit in `bytes`, and at least one. */
static json_t *records_json(const struct last_records *last, size_t bytes, size_t message_size,
                            int64_t origin_ns) {
    json_t *records = json_array();
    size_t used = 0;
    for (size_t i = last->slot_count; i-- > 0;) {
        json_auto_t *record =
            record_json(&last_records_get(last, i)->record, message_size, origin_ns);
        used += page_json_write(NULL, record) + strlen(",");
        if (used > bytes && json_array_size(records))
            break;
        json_array_insert(records, 0, record);
    }
    return records;
}

static void read_source(void *context, size_t index) {
    const struct sources *sources = context;
    struct source *source = &sources->items[index];
    const struct incident *incident = source->facts->incident;
    const struct budget *budget = &budgets[source->tier];
    size_t sharers = sources->count_in_tier[source->tier];
    /* With more ranks than records, the lowest ranks get one each. */
    size_t share = sharers > budget->records ? source->place_in_tier < budget->records
                                             : budget->records / sharers;
    struct last_records last = {.limit = min_size(share, budget->records_each)};
    uint64_t total = 0;
    struct log_reader *reader = log_reader_new(incident_open(incident, LOG_FILE));
    for (struct log_record record; log_reader_next(reader, &record);)
        if (!source->tid ||
            (strtoll(record.fields[LOG_TID], NULL, 10) == source->tid) != source->excludes_tid)
            last_records_add(&last, &record, total++);
    auto_free char *problem = log_reader_close(reader);
    if (problem && !source->excludes_tid)
        complain_of_damage(incident, problem);
    source->json = json_pack(
        "{si sI so* so}", "rank", source->facts->rank, "total", (json_int_t)total, "damaged",
        problem ? json_true() : NULL, "records",
        records_json(&last, budget->bytes / sharers, budget->message_size, sources->origin_ns));
    last_records_done(&last);
}

json_t *page_records(const struct verdict *verdict, const struct incident_facts *focus,
                     int64_t origin_ns) {
    struct sources sources = {.origin_ns = origin_ns};
    if (focus) {
        /* The failing thread has a share of its own, so that busier ones cannot crowd it out. */
        json_int_t tid = focus->incident->summary ? focus->incident->summary->tid : 0;
        add_source(&sources, (struct source){.facts = focus, .tid = tid});
        if (tid)
            add_source(&sources, (struct source){.facts = focus, .tid = tid, .excludes_tid = true});
    }
    for (const struct rank_finding *rank = verdict->finding.ranks;
         rank < verdict->finding.ranks + verdict->job->size; rank++) {
        enum tier tier = rank->state == RANK_SUSPECT ? TIER_SUSPECTS : TIER_OTHERS;
        if (rank->representative && rank->representative != focus)
            add_source(&sources, (struct source){.facts = rank->representative, .tier = tier});
    }
    progress_for("Reading logs", sources.count, read_source, &sources);
    json_t *logs = json_array();
    for (size_t i = 0; i < sources.count; i++)
        json_array_append_new(logs, sources.items[i].json);
    free(sources.items);
    return logs;
}
