/* Adds up the totals of processes for `afterlog trace`. */
#pragma once

#include "collectord/base/string_index.h"
#include "collectord/model/trace.h"

struct trace_sum {
    const char *type;
    char *name;
    uint64_t count;
    uint64_t failures;
    uint64_t completions;
    uint64_t cpu_ns;
    uint64_t gpu_ns;
    uint64_t bytes;
    uint64_t most_in_one_process;
};

struct trace_sums {
    struct trace_sum *items;
    size_t count;
    struct string_index names; /* "TYPE NAME" of each item */
};

void trace_sums_add(struct trace_sums *sums, const struct trace *trace);
void trace_sums_done(struct trace_sums *sums);
/* NULL if there is none. */
const struct trace_sum *trace_sums_find(const struct trace_sums *sums, const char *type,
                                        const char *name);

/* False for a call that only makes, frees, asks about or configures something. */
bool call_computes(const char *name);
