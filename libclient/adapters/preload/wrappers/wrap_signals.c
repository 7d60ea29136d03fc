/* The program sets and sees its own dispositions, while fatal signals go on coming to us. */
#include "libclient/adapters/preload/early_signals.h"
#include "libclient/adapters/preload/next.h"
#include "libclient/adapters/preload/preload.h"
#include "libclient/crash/signals.h"

int wrap_sigaction(int number, const struct sigaction *action, struct sigaction *old)
    WRAPPER(sigaction);
sighandler_t wrap_signal(int number, sighandler_t handler) WRAPPER(signal);
sighandler_t wrap_bsd_signal(int number, sighandler_t handler) WRAPPER(bsd_signal);
sighandler_t wrap_sysv_signal(int number, sighandler_t handler) WRAPPER(sysv_signal);
sighandler_t wrap_strict_signal(int number, sighandler_t handler) WRAPPER(__sysv_signal);

static bool is_ours_to_keep(int number) {
    early_signals_leave(number);
    return preload_is_on && signals_stand_in_for(number);
}

int wrap_sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    return is_ours_to_keep(number) ? signals_exchange(number, action, old)
                                   : NEXT(sigaction)(number, action, old);
}

/* libc chooses the flags, since only it knows what siginterrupt() has asked for. */
static sighandler_t exchange(int number, sighandler_t handler, __typeof__(signal) *install) {
    if (!is_ours_to_keep(number))
        return install(number, handler);
    struct sigaction old;
    struct sigaction installed;
    if (signals_exchange(number, NULL, &old) < 0 || install(number, handler) == SIG_ERR)
        return SIG_ERR;
    if (NEXT(sigaction)(number, NULL, &installed) == 0)
        signals_exchange(number, &installed, NULL);
    return old.sa_handler;
}

sighandler_t wrap_signal(int number, sighandler_t handler) {
    return exchange(number, handler, NEXT(signal));
}

sighandler_t wrap_bsd_signal(int number, sighandler_t handler) {
    return wrap_signal(number, handler);
}

sighandler_t wrap_sysv_signal(int number, sighandler_t handler) {
    return exchange(number, handler, NEXT(sysv_signal));
}

/* What signal() becomes in strict ISO C. */
sighandler_t wrap_strict_signal(int number, sighandler_t handler) {
    return wrap_sysv_signal(number, handler);
}
