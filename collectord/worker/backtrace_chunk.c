#include "collectord/worker/backtrace_chunk.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collectord/base/memory.h"
#include "collectord/model/json_values.h"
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
static char *frame_line(const json_t *frame, size_t number) {
    char buffer[FUNCTION_LENGTH_MAX];
    struct text function = text_over(buffer, sizeof buffer);
    text_append(&function,
                member_is_set(frame, "function") ? member_text(frame, "function") : "??");
    text_mark_cut(&function);
    if (member_is_set(frame, "line"))
        return string_printf("#%zu %s at %s:%lld\n", number, buffer, member_text(frame, "file"),
                             member_integer(frame, "line"));
    if (member_is_set(frame, "module"))
        return string_printf("#%zu %s in %s+%s\n", number, buffer, member_text(frame, "module"),
                             member_text(frame, "offset"));
    return string_printf("#%zu %s at %s\n", number, buffer, member_text(frame, "address"));
}

static void append_frames(struct text *text, const json_t *thread) {
    size_t number = 0;
    size_t index;
    const json_t *frame;
    json_array_foreach (json_object_get(thread, "frames"), index, frame) {
        if (member_is_set(frame, "internal"))
            continue;
        auto_free char *line = frame_line(frame, number++);
        if (member_is_set(frame, "omitted_before") ||
            text->length + strlen(line) + ROOM_FOR_REMARKS > text->size) {
            text_append(text, "... more frames are in the incident\n");
            return;
        }
        text_append(text, line);
    }
    if (number && member_is_set(thread, "truncated"))
        text_append(text, "... the callers could not be found\n");
}

void backtrace_answer(const struct mapped_segment *segment, uint32_t sequence, const json_t *stacks,
                      const char *problem) {
    struct backtrace_chunk *chunk = backtrace_chunk_find(segment, sequence);
    /* A store that fails is tried again, and by then the client may be reading. */
    if (!chunk || load_relaxed(&chunk->answered))
        return;
    struct text text = text_over(chunk->text, sizeof chunk->text);
    append_frames(&text, json_array_get(json_object_get(stacks, "threads"), 0));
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
