#include "libclient/cpython/interpreter.h"

#include "libclient/core/memory.h"
#include "libclient/core/segment_writer.h"
#include "shm/base/util.h"

static const struct python_layout *announced;

void interpreter_announce(const struct python_layout *layout) {
    /* Pairs with the acquire below, and covers the layout. */
    store_release(&announced, layout);
    if (segment_header())
        interpreter_mirror(segment_header());
}

void interpreter_mirror(struct segment_header *header) {
    store_relaxed(&header->python_layout_address, (uintptr_t)load_relaxed(&announced));
}

size_t interpreter_write_frames_by(const struct python_layout *layout, char *out) {
    struct memory_window window = {0};
    struct python_reader reader = {layout, memory_read, &window};
    struct python_thread thread = {0};
    for (size_t i = 0; i < PYTHON_THREADS_MAX && python_next_thread(&reader, &thread); i++)
        if (thread.frame && thread.thread_pointer == machine_thread_pointer())
            return python_stack_write(&reader, thread.frame, out);
    return 0;
}

size_t interpreter_write_frames(char *out) {
    const struct python_layout *layout = load_acquire(&announced);
    return layout && layout->version ? interpreter_write_frames_by(layout, out) : 0;
}
