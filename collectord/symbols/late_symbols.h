/* Adds functions and lines to stacks that were stored without them. */
#pragma once

#include "collectord/model/stacks.h"
#include "collectord/symbols/debug_files.h"
#include "collectord/symbols/frame_list.h"

/* Starts as zeros. It is for one thread at a time. */
struct late_symbols {
    struct debug_files files;
    struct string_index places; /* by build id and offset, since ranks repeat them */
    struct frame_list *lists;
    size_t list_count;
};

/* A copy in which frames have what they could gain. It counts those in *gained. */
struct stacks *stacks_with_symbols(const struct stacks *stacks, struct late_symbols *symbols,
                                   size_t *gained);
bool frame_lacks_symbols(const struct stack_frame *frame);
void late_symbols_done(struct late_symbols *symbols);
