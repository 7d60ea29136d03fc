/* Most ranks of a job have one stack but for its addresses, so that is parsed only once. */
#pragma once

#include "collectord/store/reader.h"

struct thread_cache *thread_cache_new(void);
void thread_cache_free(struct thread_cache *cache);

/*
 * The frames of incident_read_thread(), or NULL. Their addresses and the thread's id may be another
 * process's. *own is what the caller must free afterwards, or NULL. Threads may share a cache.
 */
const struct stack_thread *thread_cache_read(struct thread_cache *cache,
                                             const struct incident *incident, int64_t tid,
                                             struct stacks **own, char **problem);
