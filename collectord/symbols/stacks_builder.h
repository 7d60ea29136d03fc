/* Builds the content of stacks.json. */
#pragma once

#include <jansson.h>

#include "collectord/symbols/unwind.h"

/* Without `dwfl`, frames have only module, build id and offset. Only the first thread is sure to
 * have its `frames`; see stacks_file.h. */
json_t *stacks_json(const struct snapshot *snapshot, const struct backtrace *backtraces, Dwfl *dwfl,
                    const json_t *answers);
