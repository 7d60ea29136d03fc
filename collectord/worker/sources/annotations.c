/* The keys and values that the program has set with afterlog_annotate(). */
#include "collectord/worker/source.h"

static void add(struct summary *summary, const struct annotation *shared, size_t count) {
    for (size_t i = 0; i < min_size(count, ANNOTATION_COUNT); i++) {
        char key[ANNOTATION_KEY_SIZE];
        char value[ANNOTATION_VALUE_SIZE];
        if (annotation_read(&shared[i], key, value) && *key)
            named_text_set(&summary->annotations, &summary->annotation_count, key, value);
    }
}

static void copy(struct capture *capture, void *state) {
    (void)state;
    const struct evidence *evidence = capture->evidence;
    if (evidence)
        add(capture->summary,
            (const struct annotation *)(capture->request->chunk->data +
                                        evidence->annotations.offset),
            evidence->annotations.size / sizeof(struct annotation));
    else if (!capture->request->segment->header_damaged)
        add(capture->summary, ((const struct segment_header *)capture->reader->base)->annotations,
            ANNOTATION_COUNT);
}

const struct source annotations_source = {.copy = copy};
