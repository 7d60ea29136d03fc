/* Makes and grows this process's segment. Async-signal-safe; callers hold the lock. */
#pragma once

#include <stdbool.h>

#include "shm/format/segment.h"

/* NULL until segment_publish(), and again in a child of fork. Needs no lock. */
struct segment_header *segment_header(void);

/* Returns the header of a segment that nobody can see yet, or NULL if there is no room. */
struct segment_header *segment_create(uint32_t flags, bool is_named);
void segment_publish(void);
void segment_abandon(void);
/* Writes the job and rank that the settings have now. */
void segment_describe_place(struct segment_header *header);

/* The chunk is zeroed, then given to `prepare` (may be NULL), then published. NULL if no room. */
void *segment_add_chunk(enum chunk_kind kind, size_t size, void (*prepare)(void *chunk));
/* The same, but past `reserved_size` it takes no memory, and needs segment_reserve() before use. */
void *segment_add_sparse_chunk(enum chunk_kind kind, size_t size, size_t reserved_size,
                               void (*prepare)(void *chunk));
bool segment_reserve(const void *address, size_t size);
/* The same, and copies `data` there. */
bool segment_fill(void *address, const void *data, size_t size);

/* The segment's descriptor, or -1 if the program closed it and there is no name to open again. */
int segment_fd(void);
/* Whether the program has ever closed that descriptor. Needs no lock. */
bool segment_fd_was_closed(void);
void segment_unlink(void);
/* For a failure that no collector has taken: copies a segment that has no name to one that has. */
bool segment_outlive_process(void);

/* The parent's mappings stay until segment_unmap_inherited(), since its sites are still needed. */
void segment_forget_parent(void);
void segment_unmap_inherited(void);
