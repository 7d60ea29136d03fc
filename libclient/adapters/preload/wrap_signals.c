/* The program sets and sees its own dispositions, while fatal signals go on coming to us. */
#include "libclient/adapters/preload/next.h"
#include "libclient/adapters/preload/preload.h"
#include "libclient/signals.h"

int wrap_sigaction(int number, const struct sigaction *action, struct sigaction *old)
    WRAPPER(sigaction);
sighandler_t wrap_signal(int number, sighandler_t handler) WRAPPER(signal);
sighandler_t wrap_bsd_signal(int number, sighandler_t handler) WRAPPER(bsd_signal);
sighandler_t wrap_sysv_signal(int number, sighandler_t handler) WRAPPER(sysv_signal);
sighandler_t wrap_strict_signal(int number, sighandler_t handler) WRAPPER(__sysv_signal);

static bool is_ours_to_keep(int number) {
    return preload_is_on && signals_stand_in_for(number);
}

int wrap_sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    return is_ours_to_keep(number) ? signals_exchange(number, action, old)
                                   : NEXT(sigaction)(number, action, old);
}

static sighandler_t exchange(int number, sighandler_t handler, int flags) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    struct sigaction old;
    if (!(flags & SA_NODEFER))
        sigaddset(&action.sa_mask, number);
    return signals_exchange(number, &action, &old) < 0 ? SIG_ERR : old.sa_handler;
}

sighandler_t wrap_signal(int number, sighandler_t handler) {
    if (!is_ours_to_keep(number) || handler == SIG_ERR)
        return NEXT(signal)(number, handler);
    return exchange(number, handler, SA_RESTART);
}

sighandler_t wrap_bsd_signal(int number, sighandler_t handler) {
    return wrap_signal(number, handler);
}

sighandler_t wrap_sysv_signal(int number, sighandler_t handler) {
    if (!is_ours_to_keep(number) || handler == SIG_ERR)
        return NEXT(sysv_signal)(number, handler);
    return exchange(number, handler, (int)(SA_RESETHAND | SA_NODEFER));
}

/* What signal() becomes in strict ISO C. */
sighandler_t wrap_strict_signal(int number, sighandler_t handler) {
    return wrap_sysv_signal(number, handler);
}
