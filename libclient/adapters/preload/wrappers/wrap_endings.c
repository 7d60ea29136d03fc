/* The ways to end a process that run no exit handler: its own _exit, and its parent's kill. */
#include <stdlib.h>

#include "libclient/adapters/preload/next.h"
#include "libclient/adapters/preload/preload.h"
#include "libclient/core/guard.h"
#include "libclient/core/link.h"
#include "libclient/core/process.h"
#include "libclient/crash/ending.h"
#include "libclient/crash/freeze.h"
#include "libclient/crash/mpi_state.h"
#include "shm/base/procfs.h"

_Noreturn void wrap_exit(int status) WRAPPER(_exit);
_Noreturn void wrap_iso_exit(int status) WRAPPER(_Exit);
int wrap_kill(pid_t pid, int signal) WRAPPER(kill);
int wrap_killpg(pid_t group, int signal) WRAPPER(killpg);

/* Not so in a child of vfork, which shares our memory. */
static bool is_recorded(void) {
    return preload_is_on && process_is_known();
}

_Noreturn void wrap_exit(int status) {
    if (is_recorded() && (status & 0xff)) {
        ending_yield_to_failure();
        freeze_other_threads();
    }
    if (is_recorded()) {
        mpi_state_skip_destructors();
        ending_by_exit(status & 0xff);
    }
    NEXT(_exit)(status);
    __builtin_unreachable();
}

_Noreturn void wrap_iso_exit(int status) {
    wrap_exit(status);
}

/* The victim of SIGKILL cannot tell who sent it, so the sender says. */
static void before_kill(pid_t target, int signal) {
    if (!preload_is_on || (signal != SIGKILL && signal != SIGTERM && signal != SIGQUIT))
        return;
    struct guard guard;
    guard_begin(&guard);
    /* For the child of our fork server, we speak in that server's name. */
    pid_t parent = target > 0 ? process_parent_of(target) : 0;
    if (!parent || parent == getpid() || process_parent_of(parent) != getpid())
        parent = getpid();
    link_announce(MESSAGE_KILLS, parent, target == -1 || target == -getpgrp() ? 0 : abs(target));
    guard_end(&guard);
}

int wrap_kill(pid_t pid, int signal) {
    before_kill(pid, signal);
    return NEXT(kill)(pid, signal);
}

int wrap_killpg(pid_t group, int signal) {
    before_kill(-group, signal);
    return NEXT(killpg)(group, signal);
}
