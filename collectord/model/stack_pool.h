/* The distinct frames and stacks of a `struct stacks`. Only for its codec. */
#pragma once

#include <libiberty/hashtab.h>

#include "collectord/model/stacks.h"

struct pooled_frame {
    struct stack_frame frame;
    size_t index;
};

struct pooled_stack {
    const struct stack_frame **frames; /* each is a pooled_frame */
    size_t count;
    size_t index;
};

/* Both lists are in the order of first use. */
struct stack_pool {
    struct pooled_frame **frames;
    size_t frame_count;
    struct pooled_stack **stacks;
    size_t stack_count;
    htab_t frame_set;
    htab_t stack_set;
};

/* The pool's copy of it. */
const struct stack_frame *stack_pool_frame(struct stack_pool *pool,
                                           const struct stack_frame *frame);
/* Takes `frames` over, which is from malloc() and points at the pool's. */
const struct pooled_stack *stack_pool_stack(struct stack_pool *pool,
                                            const struct stack_frame **frames, size_t count);
void stack_thread_set_stack(struct stack_thread *thread, const struct pooled_stack *stack);
