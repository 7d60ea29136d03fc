/*
 * stacks.json, both ways. In memory, threads share their equal frames and equal stacks, so a change
 * to one thread's frames may be a change to others'.
 */
#pragma once

#include "collectord/model/json_values.h"

struct frame_pool;

struct frame_pool *frame_pool_new(void);
void frame_pool_free(struct frame_pool *pool);
/* Replaces the thread's frames with the equal ones that the pool has seen. */
void frame_pool_share(struct frame_pool *pool, json_t *thread);

/* What the file is to hold. It takes over `threads`, which have all been through the pool. The
 * first thread always keeps its `frames`. */
json_t *stacks_encode(struct frame_pool *pool, json_t *threads);

/* These take `fd` over, or the negative errno in its place. */
/* The threads, each with its `frames`; or NULL, with *problem set. */
json_t *stacks_decode(int fd, char **problem);
/* Reads no further than that. NULL if it is not where the collector puts it. */
json_t *stacks_decode_first_thread(int fd);
