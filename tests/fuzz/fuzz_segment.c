/*
 * Damages a real segment, named by $FUZZ_SEGMENT, and reads it as a worker does. The input is a
 * list of patches, each a choice among the words in use, a place in that word, and bytes.
 */
#include "collectord/store/log_writer.h"
#include "collectord/symbols/stacks_builder.h"
#include "collectord/worker/sources/attachments.h"
#include "collectord/worker/sources/environment.h"
#include "collectord/worker/sources/gpu_error.h"
#include "collectord/worker/sources/trace.h"
#include "collectord/worker/summary.h"
#include "tests/fuzz/fuzz.h"

#define SAMPLE_SIZE_MAX ((size_t)4 << 20)
/* Of each page, so that the copy of a stack does not take most of the patches. */
#define WORDS_PER_PAGE 48
/* More patches than this leave nothing that still looks like a segment. */
#define INPUT_SIZE_MAX 256

static uint64_t *sample;
static size_t sample_size;
static size_t *targets;
static size_t target_count;

int LLVMFuzzerInitialize(int *argc, char ***argv) { /* NOLINT(readability-non-const-parameter) */
    (void)argc;
    (void)argv;
    const char *path = getenv("FUZZ_SEGMENT");
    auto_fclose FILE *file = path ? fopen(path, "re") : NULL;
    sample = xmalloc(SAMPLE_SIZE_MAX);
    if (!file || !(sample_size = fread(sample, 1, SAMPLE_SIZE_MAX, file)))
        abort();
    for (size_t word = 0, taken = 0; word < sample_size / 8; word++) {
        taken = word % (SEGMENT_ALIGNMENT / 8) ? taken : 0;
        if ((sample[word] || word < 32) && taken++ < WORDS_PER_PAGE)
            *array_push(targets, target_count) = word * 8;
    }
    return 0;
}

static struct clock_scale scale;

static void describe_event(void *names, struct history_record *record) {
    trace_totals_describe(names, &scale, record);
}

static void read_incident(const struct segment_reader *reader, const struct chunk_view *chunk) {
    struct evidence evidence;
    evidence_read(chunk, &evidence);
    struct cause cause =
        cause_of_death(&(struct death){.wait_status = -1}, &reader->header, &evidence);
    cause.reason = cause_of_evidence(&evidence).reason;
    struct incident_files files = {.summary =
                                       summary_new("id", &reader->header, 0, &cause, &evidence)};
    summary_set_annotations(files.summary,
                            (const struct annotation *)(chunk->data + evidence.annotations.offset),
                            evidence.annotations.size / sizeof(struct annotation));
    summary_set_environment(files.summary, reader, "LD_* OMP_NUM_THREADS");
    attachments_copy_regions(&files, &reader->header, NULL);
    attachments_copy_output(&files, reader, evidence.sequence);

    struct snapshot snapshot;
    static struct backtrace backtrace;
    snapshot_init(&snapshot, &reader->header);
    snapshot_add_evidence(&snapshot, &reader->header, chunk, &evidence);
    backtrace_init(&backtrace, &snapshot.threads[0]);
    files.stacks = stacks_json(&snapshot, &backtrace, NULL, NULL);
    snapshot_done(&snapshot);

    struct ring_aside asides[RING_KIND_COUNT];
    struct history *history = history_new(reader, asides, rings_aside_in(chunk, &evidence, asides));
    scale = clock_scale_between(reader->header.started, evidence.at);
    struct trace_totals names = {0};
    trace_totals_read(&names, reader);
    auto_free struct trace_chunk *trace = trace_chunk_copy(reader);
    files.trace = trace_file_json(trace, &names, &scale, evidence.at.ticks);
    summary_set_gpu_error(files.summary, files.trace);
    struct log_totals totals;
    history_limit(history, evidence.cleared_before_ticks, evidence.at.ticks);
    if (log_compress((struct log_sources){history, NULL, 0, describe_event, &names}, &scale,
                     &files.log, &totals) < 0 ||
        !files.stacks)
        abort();
    summary_set_records(files.summary, &reader->header, totals.records, history_losses(history));
    history_free(history);
    trace_totals_done(&names);
    incident_files_done(&files);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct segment_reader reader;
    size_t length =
        size % 2 ? sample_size - min_size(sample_size, (size_t)data[size - 1] * 4000) : sample_size;
    auto_free char *segment = xmemdup(sample, length, length);
    for (size_t at = 0; at + 8 <= min_size(size, INPUT_SIZE_MAX); at += 8) {
        size_t offset =
            targets[(data[at] | (size_t)data[at + 1] << 8) % target_count] + data[at + 2] % 8;
        if (offset < length)
            memcpy(segment + offset, data + at + 4,
                   min_size(1 + data[at + 3] % 4, length - offset));
    }
    segment_reader_init(&reader, segment, length, ((const struct segment_header *)sample)->id);
    for (struct chunk_view chunk = {0}; segment_reader_next(&reader, &chunk);)
        if (chunk.kind == CHUNK_EVIDENCE)
            read_incident(&reader, &chunk);
    return 0;
}
