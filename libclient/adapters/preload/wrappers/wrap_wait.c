/* Before Linux 6.15, only its parent knows how a reaped child ended. So we pass a SIGKILL on. */
#include "libclient/adapters/preload/next.h"
#include "libclient/adapters/preload/preload.h"
#include "libclient/core/link.h"

pid_t wrap_wait4(pid_t pid, int *status, int options, struct rusage *usage) WRAPPER(wait4);
pid_t wrap_wait3(int *status, int options, struct rusage *usage) WRAPPER(wait3);
pid_t wrap_waitpid(pid_t pid, int *status, int options) WRAPPER(waitpid);
pid_t wrap_wait(int *status) WRAPPER(wait);

static pid_t note_end(pid_t child, const int *status) {
    if (preload_is_on && child > 0 && status && WIFSIGNALED(*status) &&
        WTERMSIG(*status) == SIGKILL)
        link_announce(MESSAGE_KILLED, getpid(), child);
    return child;
}

pid_t wrap_wait4(pid_t pid, int *status, int options, struct rusage *usage) {
    return note_end(NEXT(wait4)(pid, status, options, usage), status);
}

pid_t wrap_wait3(int *status, int options, struct rusage *usage) {
    return note_end(NEXT(wait3)(status, options, usage), status);
}

pid_t wrap_waitpid(pid_t pid, int *status, int options) {
    return note_end(NEXT(waitpid)(pid, status, options), status);
}

pid_t wrap_wait(int *status) {
    return note_end(NEXT(wait)(status), status);
}
