/* Reads a stack, and cuts it to the part by which ranks are compared. */
#pragma once

#include "collectord/analysis/facts.h"
#include "collectord/store/thread_cache.h"

/*
 * Ranks at one place share their frames, which `pool` owns. Thread-safe. Sets *problem, which the
 * caller frees, if the file is damaged.
 */
struct rank_stack rank_stack_read(const struct incident_facts *facts, struct stacks *pool,
                                  struct thread_cache *cache, char **problem);
