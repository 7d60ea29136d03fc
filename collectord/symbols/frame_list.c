#include "collectord/symbols/frame_list.h"

#include "collectord/base/memory.h"

struct stack_frame *frame_list_insert(struct frame_list *list, size_t at) {
    array_push(list->frames, list->count);
    struct stack_frame *frame = &list->frames[at];
    memmove(frame + 1, frame, (list->count - 1 - at) * sizeof *frame);
    record_init(&stack_frame_record, frame);
    return frame;
}

void frame_list_append_copies(struct frame_list *list, const struct frame_list *others) {
    for (size_t i = 0; i < others->count; i++) {
        auto_free struct stack_frame *copy = record_copy(&stack_frame_record, &others->frames[i]);
        *array_push(list->frames, list->count) = *copy;
    }
}

void frame_list_done(struct frame_list *list) {
    for (size_t i = 0; i < list->count; i++)
        record_done(&stack_frame_record, &list->frames[i]);
    free(list->frames);
    *list = (struct frame_list){0};
}
