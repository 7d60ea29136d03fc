#include "collectord/symbols/late_symbols.h"

#include "collectord/base/memory.h"
#include "collectord/symbols/symbols.h"

bool frame_lacks_symbols(const struct stack_frame *frame) {
    return !frame->line && !*frame->file && !frame->internal && !frame->inlined &&
           frame->offset.known && *frame->build_id;
}

static const struct frame_list *symbols_of(struct late_symbols *symbols,
                                           const struct stack_frame *frame) {
    auto_free char *key = string_printf("%s+%lx", frame->build_id, frame->offset.value);
    size_t number = string_index_add(&symbols->places, key);
    if (number < symbols->list_count)
        return &symbols->lists[number];
    auto_free char *module = unescape(frame->module);
    struct frame_list *list = array_push(symbols->lists, symbols->list_count);
    *list =
        symbols_at(debug_files_find(&symbols->files, frame->build_id, module), frame->offset.value);
    return list;
}

/* Those that it adds borrow their texts. Returns false if the frame has gained nothing. */
static bool add_frames(struct stack_frame **frames, size_t *count, const struct stack_frame *frame,
                       const struct frame_list *found) {
    const struct stack_frame *outermost = found ? &found->frames[found->count - 1] : NULL;
    if (!outermost || (!found->frames->line && (!*outermost->function || *frame->function))) {
        *array_push(*frames, *count) = *frame;
        return false;
    }
    for (const struct stack_frame *each = found->frames; each <= outermost; each++) {
        struct stack_frame *added = array_push(*frames, *count);
        *added = *frame;
        added->function = *each->function || each < outermost ? each->function : frame->function;
        added->file = each->file;
        added->line = each->line;
        added->inlined = each->inlined;
        added->interrupted &= each == found->frames;
        added->omitted_before *= each == found->frames;
    }
    return true;
}

struct stacks *stacks_with_symbols(const struct stacks *stacks, struct late_symbols *symbols,
                                   size_t *gained) {
    struct stacks *result = stacks_new();
    for (size_t i = 0; i < stacks->thread_count; i++) {
        const struct stack_thread *thread = &stacks->threads[i];
        auto_free struct stack_frame *frames = NULL;
        size_t count = 0;
        for (size_t j = 0; j < thread->frame_count; j++) {
            const struct stack_frame *frame = thread->frames[j];
            *gained += add_frames(&frames, &count, frame,
                                  frame_lacks_symbols(frame) ? symbols_of(symbols, frame) : NULL);
        }
        stacks_add_thread(result, thread, frames, count);
    }
    return result;
}

void late_symbols_done(struct late_symbols *symbols) {
    for (size_t i = 0; i < symbols->list_count; i++)
        frame_list_done(&symbols->lists[i]);
    free(symbols->lists);
    string_index_done(&symbols->places);
    debug_files_done(&symbols->files);
}
