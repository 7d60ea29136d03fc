#include "libclient/crash/freeze.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libclient/core/guard.h"
#include "libclient/core/settings.h"
#include "shm/base/util.h"

/* glibc's own, for setuid(). It lets no program block or handle it. */
#define FREEZE_SIGNAL 33
/* Each reaches another thread, which sends two more. The last stay pending for new threads. */
#define FIRST_SIGNALS 32
#define THAW_DELAY_NS NS_PER_SECOND

struct kernel_sigaction {
    void (*handler)(int, siginfo_t *, void *);
    unsigned long flags;
    void *restorer;
    uint64_t mask;
};

__thread bool freeze_must_wait __attribute__((tls_model("initial-exec")));
static int64_t thaw_ns;

static void send_signals(int count) {
    while (count--)
        syscall(SYS_kill, getpid(), FREEZE_SIGNAL);
}

static void afterlog_on_freeze(int number, siginfo_t *info, void *context) {
    (void)info;
    int saved_errno = errno;
    bool is_frozen = clock_ns(CLOCK_MONOTONIC) < load_relaxed(&thaw_ns);
    if (is_frozen && (freeze_must_wait || guard_is_locked_by_this_thread())) {
        /* The signal comes again when the thread next sets its mask, which glibc does without this
         * bit. */
        *(uint64_t *)&((ucontext_t *)context)->uc_sigmask |= UINT64_C(1) << (number - 1);
        send_signals(1);
    } else if (is_frozen) {
        send_signals(2);
        /* The call ignores its last two arguments, and the collector reads them. */
        for (uint32_t never = 0; clock_ns(CLOCK_MONOTONIC) < load_relaxed(&thaw_ns);)
            syscall(SYS_futex, &never, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){.tv_sec = 1},
                    context, FROZEN_THREAD_MARK);
    }
    errno = saved_errno;
}

void freeze_other_threads(void) {
    struct kernel_sigaction action;
    freeze_must_wait = true;
    /* glibc installs its handler, with the way back from one, when it first starts a thread. */
    if (settings.is_under_valgrind ||
        syscall(SYS_rt_sigaction, FREEZE_SIGNAL, NULL, &action, sizeof action.mask) < 0 ||
        (uintptr_t)action.handler <= (uintptr_t)SIG_IGN)
        return;
    store_relaxed(&thaw_ns, INT64_MAX);
    const uint64_t only = UINT64_C(1) << (FREEZE_SIGNAL - 1);
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &only, NULL, sizeof only);
    action.handler = afterlog_on_freeze;
    action.flags |= SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    action.mask = UINT64_MAX;
    syscall(SYS_rt_sigaction, FREEZE_SIGNAL, &action, NULL, sizeof action.mask);
    send_signals(FIRST_SIGNALS);
}

void freeze_end_soon(void) {
    if (load_relaxed(&thaw_ns))
        store_relaxed(&thaw_ns, clock_ns(CLOCK_MONOTONIC) + THAW_DELAY_NS);
}

void freeze_forget_parent(void) {
    freeze_must_wait = false;
    thaw_ns = 0;
}
