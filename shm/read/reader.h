/*
 * Reads a segment that its writer may be changing, or may have damaged. Nothing in it is trusted:
 * each value is copied, then checked, then used.
 */
#pragma once

#include <stdbool.h>

#include "shm/format/segment.h"

struct segment_reader {
    const char *base;
    size_t size;
    struct segment_header header; /* a copy, with every string ended by NUL */
};

/* Ends every string in a copy of a header. */
void segment_header_terminate(struct segment_header *header);

/*
 * Returns 0, -EBADMSG if the header is damaged, or -EPROTONOSUPPORT for a newer format. After
 * -EBADMSG the reader has a blank header, and can still salvage the chunks of `expected_id`.
 */
int segment_reader_init(struct segment_reader *reader, const void *base, size_t size,
                        uint64_t expected_id);

/* `data` is shared memory and at least SEGMENT_ALIGNMENT bytes long. Zero it to start a walk. */
struct chunk_view {
    const char *data;
    size_t offset;
    size_t size;
    uint64_t mark;
    uint32_t kind;
    uint64_t damaged_pages; /* passed over so far */
};

bool segment_reader_next(const struct segment_reader *reader, struct chunk_view *chunk);

/* The first of that kind that holds `size` bytes. */
bool segment_reader_find(const struct segment_reader *reader, enum chunk_kind kind, size_t size,
                         struct chunk_view *out);

/* A copy whose strings are ended by NUL and whose extents lie inside the chunk. */
void evidence_read(const struct chunk_view *chunk, struct evidence *out);

/* False if the annotation is unused. */
bool annotation_read(const struct annotation *shared, char key[ANNOTATION_KEY_SIZE],
                     char value[ANNOTATION_VALUE_SIZE]);
