#include "collectord/worker/source.h"

#include "collectord/base/memory.h"

/* A source may use what those above it have added. */
/* clang-format off */
#define EACH_SOURCE(row) \
    row(annotations)     \
    row(attachments)     \
    row(python)          \
    row(coroutines)      \
    row(begun)           \
    row(environment)     \
    row(collectives)     \
    row(rocm_abort)      \
    row(trace)           \
    row(exception)       \
    row(gpu_faults)      \
    row(gpu_health)      \
    row(findings)
/* clang-format on */

#define DECLARE(name) extern const struct source name##_source;
EACH_SOURCE(DECLARE)

#define ADDRESS(name) &name##_source,
static const struct source *const sources[] = {EACH_SOURCE(ADDRESS)};

void capture_add_record(struct capture *capture, struct history_record record) {
    *array_push(capture->records, capture->record_count) = record;
}

bool capture_expects_process(const struct capture *capture) {
    if (!capture->evidence)
        return !capture->work->death;
    return capture->evidence->kind != EVIDENCE_ERROR && capture->evidence->kind != EVIDENCE_EXIT;
}

void sources_init(struct capture *capture) {
    capture->states = xcalloc(ARRAY_SIZE(sources), sizeof *capture->states);
    for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
        capture->states[i] = xcalloc(1, sources[i]->state_size);
}

void sources_copy(struct capture *capture) {
    for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
        if (sources[i]->copy)
            sources[i]->copy(capture, capture->states[i]);
}

static int compare_records(const void *a, const void *b) {
    return COMPARE(((const struct history_record *)a)->ticks,
                   ((const struct history_record *)b)->ticks);
}

void sources_finish(struct capture *capture, enum finish_time when) {
    for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
        if (sources[i]->finish && sources[i]->when == when)
            sources[i]->finish(capture, capture->states[i]);
    if (capture->records)
        qsort(capture->records, capture->record_count, sizeof *capture->records, compare_records);
}

void sources_rewrite(void *capture, struct history_record *record) {
    for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
        if (sources[i]->rewrite)
            sources[i]->rewrite(capture, ((struct capture *)capture)->states[i], record);
}

void sources_done(struct capture *capture) {
    for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
        if (sources[i]->done)
            sources[i]->done(capture->states[i]);
        free(capture->states[i]);
    }
    free(capture->states);
    free(capture->records);
}

uint64_t sources_newest_ticks(const struct segment_reader *reader) {
    uint64_t newest = 0;
    for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
        uint64_t ticks = sources[i]->newest_ticks ? sources[i]->newest_ticks(reader) : 0;
        newest = ticks > newest ? ticks : newest;
    }
    return newest;
}
