/* Adds up the totals of processes, and makes the rows of `afterlog trace` from them. */
#pragma once

#include "collectord/model/json_values.h"

struct trace_sum {
    char *type;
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
    json_t *index_by_name;
};

void trace_sums_add(struct trace_sums *sums, const json_t *totals);
void trace_sums_done(struct trace_sums *sums);
/* NULL if there is none. */
const struct trace_sum *trace_sums_find(const struct trace_sums *sums, const char *type,
                                        const char *name);

/* False for a call that only makes, frees, asks about or configures something. */
bool call_computes(const char *name);

/* With every column. `steps` of 0 leaves it whole. */
json_t *trace_sum_row(const struct trace_sum *sum, uint64_t steps);
