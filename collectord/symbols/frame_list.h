/* Frames that are being put together, innermost first. */
#pragma once

#include "collectord/model/stacks.h"

/* Starts as zeros, and owns the texts of its frames. */
struct frame_list {
    struct stack_frame *frames;
    size_t count;
};

/* Returns the new frame, of which nothing is known yet. */
struct stack_frame *frame_list_insert(struct frame_list *list, size_t at);
void frame_list_append_copies(struct frame_list *list, const struct frame_list *others);
void frame_list_done(struct frame_list *list);

#define auto_frame_list __attribute__((cleanup(frame_list_done)))
