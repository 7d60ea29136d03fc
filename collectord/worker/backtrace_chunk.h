/* Hands the stack of an AFTERLOG_THROW back to its process, as text. */
#pragma once

#include "collectord/base/mapped_segment.h"
#include "collectord/model/stacks.h"

/* NULL unless the evidence of this sequence is that of a throw. */
struct backtrace_chunk *backtrace_chunk_find(const struct mapped_segment *segment,
                                             uint32_t sequence);

/* `thread` may be NULL. `problem` is NULL, or why the incident was not saved. */
void backtrace_answer(const struct mapped_segment *segment, uint32_t sequence,
                      const struct stack_thread *thread, const char *problem);
