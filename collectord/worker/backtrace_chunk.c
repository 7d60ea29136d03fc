#include "collectord/worker/backtrace_chunk.h"

#include <inttypes.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collectord/base/memory.h"
#include "shm/base/text.h"

#define FUNCTION_LENGTH_MAX 400
#define ROOM_FOR_REMARKS 256

struct backtrace_chunk *backtrace_chunk_find(const struct mapped_segment *segment,
                                             uint32_t sequence) {
    for (struct chunk_view view = {0}; sequence && segment_reader_next(&segment->reader, &view);) {
        struct backtrace_chunk *chunk = (struct backtrace_chunk *)(segment->base + view.offset);
        if (view.kind == CHUNK_BACKTRACE && view.size >= sizeof *chunk &&
            load_relaxed(&chunk->sequence) == sequence)
            return chunk;
    }
    return NULL;
}

/* The caller frees it. */
static char *frame_line(const struct stack_frame *frame, size_t number) {
    char buffer[FUNCTION_LENGTH_MAX];
    struct text function = text_over(buffer, sizeof buffer);
    text_append(&function, *frame->function ? frame->function : "??");
    text_mark_cut(&function);
    if (frame->line)
        return string_printf("#%zu %s at %s:%" PRId64 "\n", number, buffer, frame->file,
                             frame->line);
    if (*frame->module)
        return string_printf("#%zu %s in %s+0x%" PRIx64 "\n", number, buffer, frame->module,
                             frame->offset.value);
    return string_printf("#%zu %s at 0x%" PRIx64 "\n", number, buffer, frame->address.value);
}

static void append_frames(struct text *text, const struct stack_thread *thread) {
    size_t number = 0;
    for (size_t i = 0; i < thread->frame_count; i++) {
        const struct stack_frame *frame = thread->frames[i];
        if (frame->internal)
            continue;
        auto_free char *line = frame_line(frame, number++);
        if (frame->omitted_before || text->length + strlen(line) + ROOM_FOR_REMARKS > text->size) {
            text_append(text, "... more frames are in the incident\n");
            return;
        }
        text_append(text, line);
    }
    if (number && thread->truncated)
        text_append(text, "... the callers could not be found\n");
}

void backtrace_answer(const struct mapped_segment *segment, uint32_t sequence,
                      const struct stack_thread *thread, const char *problem) {
    struct backtrace_chunk *chunk = backtrace_chunk_find(segment, sequence);
    /* A store that fails is tried again, and by then the client may be reading. */
    if (!chunk || load_relaxed(&chunk->answered))
        return;
    struct text text = text_over(chunk->text, sizeof chunk->text);
    if (thread)
        append_frames(&text, thread);
    if (!text.length)
        text_append(&text, problem ? "no backtrace: " : "no backtrace: no frame was found\n");
    if (problem) {
        text_append(&text, "the collector did not save the incident: ");
        text_append(&text, problem);
        text_append(&text, "\n");
    }
    /* Pairs with the acquire in look_for_answer(). */
    store_release(&chunk->answered, 1);
    syscall(SYS_futex, &chunk->answered, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}
