#include "shm/read/reader.h"

#include <errno.h>

#include "shm/base/util.h"

#define TERMINATE(array) ((array)[sizeof(array) - 1] = '\0')

static int check_header(const struct segment_header *header, size_t size, uint64_t expected_id) {
    if (header->magic != SEGMENT_MAGIC || header->id != expected_id || header->version == 0)
        return -EBADMSG;
    if (header->version > SEGMENT_VERSION || header->incompatible_features)
        return -EPROTONOSUPPORT;
    if (header->machine != MACHINE || header->header_size < sizeof *header ||
        header->header_size > size || header->header_size % SEGMENT_ALIGNMENT)
        return -EBADMSG;
    return 0;
}

void segment_header_terminate(struct segment_header *header) {
    TERMINATE(header->job);
    TERMINATE(header->launch.launcher);
    TERMINATE(header->launch.allocation);
    TERMINATE(header->launch.step);
    TERMINATE(header->run);
    TERMINATE(header->socket);
    TERMINATE(header->executable);
    TERMINATE(header->directory);
    TERMINATE(header->command);
    for (size_t i = 0; i < ERROR_SITE_COUNT; i++)
        TERMINATE(header->error_sites[i].file);
    for (size_t i = 0; i < REGION_COUNT; i++)
        TERMINATE(header->regions[i].name);
}

int segment_reader_init(struct segment_reader *reader, const void *base, size_t size,
                        uint64_t expected_id) {
    struct segment_header *header = &reader->header;
    reader->base = base;
    reader->size = size;
    int result = -EBADMSG;
    if (size >= sizeof *header) {
        /* Pairs with the release in segment_add_chunk(): chunks below this size are whole. */
        uint64_t published = load_acquire(&((const struct segment_header *)base)->size);
        memcpy(header, base, sizeof *header);
        header->size = published;
        result = check_header(header, size, expected_id);
    }
    if (result < 0) {
        memset(header, 0, sizeof *header);
        header->id = expected_id;
        header->header_size = (uint32_t)round_up(sizeof *header, SEGMENT_ALIGNMENT);
        header->size = size;
        header->clock = TICKS_COUNTER;
        header->rank = -1;
    }
    segment_header_terminate(header);
    return result;
}

bool segment_reader_next(const struct segment_reader *reader, struct chunk_view *view) {
    size_t end = min_size(reader->size, reader->header.size);
    size_t offset = view->data ? view->offset + view->size : reader->header.header_size;
    for (; offset + SEGMENT_ALIGNMENT <= end; offset += SEGMENT_ALIGNMENT) {
        struct chunk chunk;
        memcpy(&chunk, reader->base + offset, sizeof chunk);
        if (chunk.mark != chunk_mark(reader->header.id, offset) || chunk.size == 0 ||
            chunk.size % SEGMENT_ALIGNMENT) {
            view->damaged_pages++;
            continue;
        }
        view->data = reader->base + offset;
        view->offset = offset;
        view->size = min_size(chunk.size, end - offset);
        view->mark = chunk.mark;
        view->kind = chunk.kind;
        return true;
    }
    if (reader->header.size > end)
        view->damaged_pages += (reader->header.size - end) / SEGMENT_ALIGNMENT;
    return false;
}

static void confine(struct extent *extent, size_t size) {
    if (extent->offset % 8 || extent->offset > size || extent->size > size - extent->offset)
        *extent = (struct extent){0};
}

void evidence_read(const struct chunk_view *chunk, struct evidence *out) {
    /* Pairs with the release in evidence_publish(), and covers the whole chunk. */
    uint32_t state = load_acquire(&((const struct evidence *)chunk->data)->state);
    memcpy(out, chunk->data, sizeof *out);
    out->state = state;
    TERMINATE(out->thread_name);
    TERMINATE(out->file);
    TERMINATE(out->function);
    TERMINATE(out->message);
    confine(&out->stacks[0], chunk->size);
    confine(&out->stacks[1], chunk->size);
    confine(&out->modules, chunk->size);
    confine(&out->annotations, chunk->size);
    confine(&out->history, chunk->size);
    for (size_t i = 0; i < ARRAY_SIZE(out->other_histories); i++)
        confine(&out->other_histories[i], chunk->size);
    confine(&out->python_frames, chunk->size);
    confine(&out->exception, chunk->size);
    confine(&out->process, chunk->size);
}

bool annotation_read(const struct annotation *shared, char key[ANNOTATION_KEY_SIZE],
                     char value[ANNOTATION_VALUE_SIZE]) {
    for (int attempt = 0; attempt < 100; attempt++) {
        /* Pairs with the release in annotation_write(), and covers the key and the value. */
        uint64_t version = load_acquire(&shared->version);
        if (version == 0)
            return false;
        memcpy(key, shared->key, ANNOTATION_KEY_SIZE);
        memcpy(value, shared->values[version % 2], ANNOTATION_VALUE_SIZE);
        key[ANNOTATION_KEY_SIZE - 1] = value[ANNOTATION_VALUE_SIZE - 1] = '\0';
        /* Pairs with the fence there: a copy that saw a later write sees a later version. */
        fence_acquire();
        if (load_relaxed(&shared->version) == version)
            return value[0] != '\0';
    }
    return false;
}

bool segment_reader_find(const struct segment_reader *reader, enum chunk_kind kind, size_t size,
                         struct chunk_view *out) {
    for (*out = (struct chunk_view){0}; segment_reader_next(reader, out);)
        if (out->kind == kind && out->size >= size)
            return true;
    return false;
}
