/*
 * An incident's threads and their frames, which are its stacks.json. Threads share their equal
 * frames and equal stacks. docs/formats.md says what each key means; see also record.h.
 */
#pragma once

#include "collectord/model/record.h"

enum language {
    LANGUAGE_NATIVE,
    LANGUAGE_PYTHON,
};

struct stack_frame {
    void *stored;
    const char *function;
    const char *file;
    int64_t line;
    const char *module;
    const char *build_id;
    struct optional_address offset;
    struct optional_address address;
    uint64_t omitted_before;
    enum language language;
    bool inlined;
    bool internal;
    bool interrupted;
    bool interpreter;
    bool guessed; /* found by scanning the stack */
};

struct stack_thread {
    void *stored;
    int64_t tid;
    const char *name;
    bool faulting;
    bool truncated;
    const char *waits; /* "in read of /data/a", if it is blocked on a file or in the kernel */
    /* stacks_add_thread() sets these. */
    const struct stack_frame *const *frames; /* innermost first */
    size_t frame_count;
    size_t stack; /* equal for threads whose frames are equal */
};

struct stacks {
    struct stack_thread *threads; /* the faulting one first */
    size_t thread_count;
    struct stack_pool *pool;
};

extern const struct record_type stack_frame_record, stack_thread_record;
/* Of a stack_frame, only what debug data tells: function, file, line and inlined. */
extern const struct record_type frame_symbol_record;

struct stacks *stacks_new(void);
void stacks_free(struct stacks *stacks);
static inline void stacks_free_pointer(struct stacks **stacks) {
    stacks_free(*stacks);
}
#define auto_stacks __attribute__((unused, cleanup(stacks_free_pointer)))

/* Copies the thread and the frames, whose texts stay the caller's. */
void stacks_add_thread(struct stacks *stacks, const struct stack_thread *thread,
                       const struct stack_frame *frames, size_t frame_count);
