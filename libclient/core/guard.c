#include "libclient/core/guard.h"

#include <errno.h>
#include <pthread.h>

#include "libclient/include/afterlog.h"
#include "shm/base/clock.h"
#include "shm/base/util.h"

#define LOCK_TIMEOUT_NS (2 * NS_PER_SECOND)

/* The client's lock is no mutex, which a signal handler may not take. */
static const void *lock_holder;

void sleep_us(long microseconds) {
    struct timespec pause = {.tv_nsec = microseconds * 1000};
    nanosleep(&pause, NULL);
}

void guard_begin(struct guard *guard) {
    guard->saved_errno = errno;
    sigset_t blocked;
    sigfillset(&blocked);
    /* A fault whose signal is blocked kills the process without running any handler. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
    for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &guard->mask);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &guard->cancel_state);
}

void guard_end(const struct guard *guard) {
    pthread_setcancelstate(guard->cancel_state, NULL);
    pthread_sigmask(SIG_SETMASK, &guard->mask, NULL);
    errno = guard->saved_errno;
}

bool guard_is_locked_by_this_thread(void) {
    return load_relaxed(&lock_holder) == &afterlog_thread_v1;
}

bool guard_lock(struct guard *guard) {
    const void *self = &afterlog_thread_v1;
    if (guard_is_locked_by_this_thread())
        return false;
    guard_begin(guard);
    int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + LOCK_TIMEOUT_NS;
    /* Pairs with the release in guard_unlock(). */
    while (!swap_if(&lock_holder, NULL, self)) {
        if (clock_ns(CLOCK_MONOTONIC) > deadline_ns) {
            guard_end(guard);
            return false;
        }
        sleep_us(20);
    }
    return true;
}

void guard_unlock(const struct guard *guard) {
    store_release(&lock_holder, NULL);
    guard_end(guard);
}

void guard_forget_parent(void) {
    store_relaxed(&lock_holder, NULL);
}
