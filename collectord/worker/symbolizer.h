/*
 * Unwinds and symbolizes in a child process, since a broken file may crash or hang libdw, and a
 * large one may need more memory than the job can spare.
 */
#pragma once

#include "collectord/store/draft.h"
#include "collectord/symbols/symbol_cache.h"

struct symbolizer {
    const struct snapshot *snapshot;
    struct backtrace *backtraces; /* shared with the child */
    uint64_t timeout_ms;
    uint64_t headroom; /* of memory, when the child started */
    pid_t child;
    int output_fd;
};

void symbolizer_start(struct symbolizer *symbolizer, const struct snapshot *snapshot,
                      struct symbol_cache *cache, uint64_t timeout_ms);

/*
 * Adds stacks.json to the draft, with as much as the child achieved, and a note if that is not
 * everything. The result may have only the first thread.
 */
struct stacks *symbolizer_finish(struct symbolizer *symbolizer, struct draft *draft);
