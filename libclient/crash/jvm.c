/*
 * A JVM that finds a handler before its own passes real crashes to it, and writes no hs_err file.
 * It calls these functions of its signal-chaining interface, if any library has them, around
 * installing its handlers. So it finds none of ours, and we then stand in front of it.
 */
#include <dlfcn.h>
#include <stddef.h>

#include "libclient/crash/signals.h"
#include "libclient/include/afterlog.h"

#pragma weak dlsym

AFTERLOG_API_ void JVM_begin_signal_setting(void);
AFTERLOG_API_ void JVM_end_signal_setting(void);
AFTERLOG_API_ struct sigaction *JVM_get_signal_action(int number);

static uint32_t signals_left;
/* The JDK's own libjsig, which may come after us. The last is called in a signal handler. */
static __typeof__(JVM_end_signal_setting) *next_end;
static __typeof__(JVM_get_signal_action) *next_get;

#define FIND_NEXT(name) (__typeof__(name) *)(dlsym ? dlsym(RTLD_NEXT, #name) : NULL)

void JVM_begin_signal_setting(void) {
    __typeof__(JVM_begin_signal_setting) *next_begin = FIND_NEXT(JVM_begin_signal_setting);
    next_end = FIND_NEXT(JVM_end_signal_setting);
    next_get = FIND_NEXT(JVM_get_signal_action);
    signals_left = signals_step_aside();
    if (next_begin)
        next_begin();
}

void JVM_end_signal_setting(void) {
    if (next_end)
        next_end();
    signals_step_back_in(signals_left);
}

struct sigaction *JVM_get_signal_action(int number) {
    return next_get ? next_get(number) : NULL;
}
