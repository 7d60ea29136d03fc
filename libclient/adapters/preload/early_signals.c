#include "libclient/adapters/preload/early_signals.h"

#include <signal.h>
#include <unistd.h>

#include "libclient/adapters/preload/preload.h"
#include "shm/base/util.h"

/* glibc's other name for it, in front of which neither we nor a sanitizer stand. */
int __sigaction(int number, const struct sigaction *action, struct sigaction *old);

static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
static uint32_t taken;

static void afterlog_on_early_signal(int number, siginfo_t *info, void *context) {
    (void)context;
    early_signals_leave_all();
    /* The environment is there once libc has started. */
    if (environ)
        preload_start_early();
    /* A fault comes again by itself. */
    if (info->si_code <= 0)
        raise(number);
}

void early_signals_leave(int number) {
    uint32_t bit = number > 0 && number < 32 ? 1U << number : 0;
    struct sigaction found;
    if ((load_relaxed(&taken) & bit) &&
        (__atomic_fetch_and(&taken, ~bit, __ATOMIC_RELAXED) & bit) &&
        __sigaction(number, NULL, &found) == 0 && found.sa_sigaction == afterlog_on_early_signal)
        __sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
}

void early_signals_leave_all(void) {
    for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
        early_signals_leave(faults[i]);
}

/*
 * The loader calls this resolver while it relocates, after libc and before any constructor. Linking
 * with -z initfirst would instead start the whole client before libc.
 */
__attribute__((used,
               no_sanitize("address", "undefined"))) static __typeof__(early_signals_leave_all) *
take_faults(void) {
    static const struct sigaction ours = {.sa_sigaction = afterlog_on_early_signal,
                                          .sa_flags = SA_SIGINFO};
    for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
        struct sigaction found;
        if (__sigaction(faults[i], NULL, &found) == 0 && found.sa_handler == SIG_DFL &&
            __sigaction(faults[i], &ours, NULL) == 0)
            taken |= 1U << faults[i];
    }
    return early_signals_leave_all;
}

static void leave_resolved(void) __attribute__((ifunc("take_faults")));

/* Also where the client does not start. */
__attribute__((constructor)) static void leave_at_load(void) {
    leave_resolved();
}
