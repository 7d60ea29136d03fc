/*
 * Damages a real segment, named by $FUZZ_SEGMENT, and reads it as a worker does. The input is a
 * list of patches, each a choice among the words in use, a place in that word, and bytes.
 */
#include "collectord/base/files.h"
#include "collectord/model/format.h"
#include "collectord/symbols/stacks_builder.h"
#include "collectord/worker/capture.h"
#include "collectord/worker/symbolizer.h"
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

/* These two stand in for the symbolizer, whose child process would take most of the time. */
void symbolizer_start(struct symbolizer *symbolizer, const struct snapshot *snapshot,
                      struct symbol_cache *cache, uint64_t timeout_ms) {
    (void)cache;
    *symbolizer = (struct symbolizer){.snapshot = snapshot, .timeout_ms = timeout_ms};
}

struct stacks *symbolizer_finish(struct symbolizer *symbolizer, struct draft *draft) {
    static struct backtrace backtrace;
    backtrace_init(&backtrace, &symbolizer->snapshot->threads[0]);
    struct stacks *stacks = stacks_build(symbolizer->snapshot, &backtrace, NULL, NULL);
    draft_add_buffer(draft, STACKS_FILE, stacks_to_blob(stacks));
    return stacks;
}

static void read_incident(struct mapped_segment *segment, const struct chunk_view *chunk) {
    static const struct config config = {.environment = "LD_* OMP_NUM_THREADS"};
    const struct death death = {.wait_status = -1};
    struct work work = {.config = &config,
                        .view = &(struct mount_view){-1, -1},
                        .channel = -1,
                        .death = &death,
                        .cache = NO_SYMBOL_CACHE};
    struct evidence evidence;
    evidence_read(chunk, &evidence);
    struct capture_request request = {
        .id = "id",
        .cause = cause_of_death(&death, &segment->reader.header, &evidence),
        .chunk = chunk,
        .evidence = &evidence,
        .segment = segment};
    request.cause.reason = cause_of_evidence(&evidence).reason;
    request.cause.needs_records = request.cause.evidence_is_earlier = false;
    struct draft draft = {0};
    auto_stacks struct stacks *stacks = NULL;
    if (capture_incident(&work, &request, &draft, &stacks) < 0)
        abort();
    free(summary_to_blob(draft.summary).data);
    draft_done(&draft);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct mapped_segment mapped = {.fd = -1};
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
    mapped.base = segment;
    segment_reader_init(&mapped.reader, segment, length,
                        ((const struct segment_header *)sample)->id);
    for (struct chunk_view chunk = {0}; segment_reader_next(&mapped.reader, &chunk);)
        if (chunk.kind == CHUNK_EVIDENCE)
            read_incident(&mapped, &chunk);
    return 0;
}
