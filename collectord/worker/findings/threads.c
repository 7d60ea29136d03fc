/* Threads that cannot go on, or that a signal could not reach. */
#include "collectord/worker/findings/inquiry.h"

#define NAMED_THREADS_MAX 2

static void find_uninterruptible(const struct inquiry *inquiry) {
    const struct snapshot *snapshot = &inquiry->capture->snapshot;
    size_t count = 0;
    for (const struct thread_copy *each = snapshot->threads;
         each < snapshot->threads + snapshot->thread_count; each++)
        if (each->is_uninterruptible && count++ < NAMED_THREADS_MAX)
            summary_add_finding(inquiry->summary, FINDING_UNINTERRUPTIBLE, "thread %d waits %s",
                                each->tid, each->waits);
    if (count > NAMED_THREADS_MAX)
        summary_add_finding(inquiry->summary, FINDING_UNINTERRUPTIBLE,
                            "%zu threads in all are in state D", count);
}

void find_threads(struct inquiry *inquiry) {
    const struct capture *capture = inquiry->capture;
    struct summary *summary = inquiry->summary;
    char signal[SIGNAL_TEXT_SIZE];
    if (capture->evidence && capture->evidence->is_in_handler)
        summary_add_finding(summary, FINDING_HANDLER,
                            "the program's own handler of %s never returned, and the process was "
                            "ended from outside",
                            signal_text(summary->signal, signal));
    if (inquiry->handling_tid)
        summary_add_finding(
            summary, FINDING_HANDLER,
            "thread %d has crashed by %s, and the program's own handler has not returned",
            inquiry->handling_tid, signal_text(inquiry->handled_signal, signal));
    if (capture->request->cause.was_blocked)
        summary_add_finding(
            summary, FINDING_BLOCKED_SIGNAL,
            "there is no stack, since %s never reached a handler: the thread had it blocked, "
            "had damaged its signal stack, or had reset it behind libc's back",
            signal_text(summary->signal, signal));
    find_uninterruptible(inquiry);
}
