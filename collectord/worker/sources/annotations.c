/* The keys and values that the program has set with afterlog_annotate(). */
#include "collectord/worker/source.h"

static void add(json_t *summary, const struct annotation *shared, size_t count) {
    for (size_t i = 0; i < min_size(count, ANNOTATION_COUNT); i++) {
        char key[ANNOTATION_KEY_SIZE];
        char value[ANNOTATION_VALUE_SIZE];
        if (!annotation_read(&shared[i], key, value) || !*key)
            continue;
        json_auto_t *escaped_key = json_text(key);
        json_object_set_new(json_object_get(summary, "annotations"), json_string_value(escaped_key),
                            json_text(value));
    }
}

static void copy(struct capture *capture, void *state) {
    (void)state;
    const struct evidence *evidence = capture->evidence;
    if (evidence)
        add(capture->files->summary,
            (const struct annotation *)(capture->request->chunk->data +
                                        evidence->annotations.offset),
            evidence->annotations.size / sizeof(struct annotation));
    else if (!capture->request->segment->header_damaged)
        add(capture->files->summary,
            ((const struct segment_header *)capture->reader->base)->annotations, ANNOTATION_COUNT);
}

const struct source annotations_source = {.copy = copy};
