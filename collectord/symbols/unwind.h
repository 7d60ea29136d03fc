/* Turns a snapshot's threads into lists of code addresses. */
#pragma once

#include "collectord/symbols/module_files.h"

/* Of a deeper stack, the two ends are kept. */
#define INNER_FRAMES 256
#define OUTER_FRAMES 64

struct frame {
    uint64_t pc;
    bool interrupted; /* `pc` is the next instruction to run, not a return address */
};

struct backtrace {
    struct frame frames[INNER_FRAMES + OUTER_FRAMES];
    size_t count;
    size_t omitted;      /* after the first INNER_FRAMES */
    size_t guessed_from; /* the first frame that was found by scanning; 0: none */
    bool truncated;      /* the outermost frame was not reached */
};

static inline uint64_t frame_place(struct frame frame) {
    return frame.interrupted ? frame.pc : frame.pc - 1;
}

/* What is known without reading any file. */
void backtrace_init(struct backtrace *backtrace, const struct thread_copy *thread);

/* `backtraces` has one for each thread. */
void unwind_threads(Dwfl *dwfl, const struct snapshot *snapshot, struct backtrace *backtraces);
