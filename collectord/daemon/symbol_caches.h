/* A symbol cache for each job that has workers at work. */
#pragma once

#include "collectord/daemon/state.h"

/* NULL for a process that has no peers. The next two accept that. */
struct job_cache *job_cache_acquire(const struct client *client);
void job_cache_release(struct job_cache *cache);
struct symbol_cache job_cache_descriptors(const struct job_cache *cache);

/* Call it after starting workers: those that start later are not waited for. */
void symbol_caches_advance(struct collector *collector);
