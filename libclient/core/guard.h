/* Keeps the client's slow paths from disturbing the program, and from each other. */
#pragma once

#include <signal.h>
#include <stdbool.h>

struct guard {
    sigset_t mask;
    int cancel_state;
    int saved_errno;
};

/* Until guard_end(): no asynchronous signal, no cancellation, and errno is put back. */
void guard_begin(struct guard *guard);
void guard_end(const struct guard *guard);

/*
 * guard_begin() and the client's one lock. Async-signal-safe. False, with nothing to undo, if this
 * thread faulted while it held the lock or another has not let go for two seconds.
 */
bool guard_lock(struct guard *guard);
void guard_unlock(const struct guard *guard);

bool guard_is_locked_by_this_thread(void);
void guard_forget_parent(void);
void sleep_us(long microseconds);
