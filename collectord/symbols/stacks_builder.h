/* Turns backtraces into the frames of an incident. */
#pragma once

#include "collectord/model/stacks.h"
#include "collectord/symbols/symbol_cache.h"

/* Without `dwfl` and `posted`, frames have only module, build id and offset. */
struct stacks *stacks_build(const struct snapshot *snapshot, const struct backtrace *backtraces,
                            Dwfl *dwfl, const struct posted_symbols *posted);
