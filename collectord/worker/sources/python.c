/* The Python frames of each thread that has left none itself. */
#include "collectord/base/memory.h"
#include "collectord/worker/python_memory.h"

static struct thread_copy *find_thread(const struct snapshot *snapshot, uint64_t thread_pointer) {
    for (size_t i = 0; thread_pointer && i < snapshot->thread_count; i++)
        if (snapshot->threads[i].thread_pointer == thread_pointer)
            return &snapshot->threads[i];
    return NULL;
}

/* Such a thread does not tell its pointer, which glibc keeps at the top of its stack. */
static struct thread_copy *find_uninterruptible(const struct snapshot *snapshot,
                                                uint64_t thread_pointer) {
    struct thread_copy *main_thread = NULL;
    for (struct thread_copy *each = snapshot->threads;
         each < snapshot->threads + snapshot->thread_count; each++) {
        if (each->is_uninterruptible && thread_copy_read(each, thread_pointer, &(uint64_t){0}))
            return each;
        main_thread =
            each->is_uninterruptible && each->tid == snapshot->main_tid ? each : main_thread;
    }
    return main_thread;
}

static void copy(struct capture *capture, void *state) {
    (void)state;
    auto_free struct python_memory *memory = python_memory_new(capture);
    if (!memory)
        return;
    const struct python_reader *reader = python_memory_reader(memory);
    if (reader->layout->version != PYTHON_LAYOUT_VERSION) {
        summary_note(capture->summary,
                     "no Python frames: this interpreter's stacks cannot be read");
        return;
    }
    auto_free char *frames = xmalloc(PYTHON_FRAMES_SIZE_MAX);
    struct python_thread each = {0};
    for (size_t i = 0; i < PYTHON_THREADS_MAX && python_next_thread(reader, &each); i++) {
        struct thread_copy *thread =
            find_thread(&capture->snapshot, each.thread_pointer)
                ?: find_uninterruptible(&capture->snapshot, each.thread_pointer);
        if (thread && !thread->python_frames_size)
            thread_copy_set_python(thread, frames, python_stack_write(reader, each.frame, frames));
    }
}

const struct source python_source = {.copy = copy};
