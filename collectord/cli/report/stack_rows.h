/* Which of a thread's frames are shown, and what stands for the others. */
#pragma once

#include "collectord/model/stacks.h"

enum stack_detail {
    STACK_WHOLE,
    STACK_VISIBLE, /* without hidden frames, and the C runtime's below main */
    STACK_FOLDED,  /* to about a dozen rows */
    STACK_BRIEF,   /* to about eight */
};

struct stack_row {
    const struct stack_frame *frame; /* NULL: a remark */
    int64_t number;
    char *remark;
};

struct stack_rows {
    struct stack_row *items; /* innermost first */
    size_t count;
};

struct stack_rows stack_rows_of(const struct stack_thread *thread, enum stack_detail detail);
void stack_rows_done(struct stack_rows *rows);
#define auto_stack_rows __attribute__((cleanup(stack_rows_done)))
