#include "libclient/crash/signals.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "libclient/core/adapter.h"
#include "libclient/core/guard.h"
#include "libclient/core/memory.h"
#include "libclient/core/process.h"
#include "libclient/core/segment_writer.h"
#include "libclient/core/settings.h"
#include "libclient/crash/ending.h"
#include "libclient/log/marker.h"
#include "shm/base/util.h"

#define CLASSIC_SIGNALS 32
/* How far above the signal the return address into glibc's abort() lies, and that function's size.
 */
#define ABORT_DEPTH_WORDS 48
#define ABORT_SIZE 400

/* What the program has asked for. A change fills the spare one, so a handler never reads half. */
static struct {
    struct sigaction actions[2];
    unsigned current;
} programs[CLASSIC_SIGNALS];
static bool restored;
/* Taken only to note that the end is no failure. */
static sigset_t harmless_signals;
/* The program set its handler of SIGTERM after our start, and we only note the signal. */
static bool only_notes_sigterm;

extern int Py_IsInitialized(void) __attribute__((weak));

static void afterlog_on_signal(int number, siginfo_t *info, void *context);

static bool is_ours(const struct sigaction *action) {
    return action->sa_sigaction == afterlog_on_signal;
}

static bool is_function(const struct sigaction *action) {
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static const struct sigaction *programs_action(int number) {
    /* Pairs with the release below. */
    return &programs[number].actions[load_acquire(&programs[number].current)];
}

static void remember(int number, const struct sigaction *action) {
    unsigned spare = !load_relaxed(&programs[number].current);
    programs[number].actions[spare] = *action;
    store_release(&programs[number].current, spare);
}

static int take(int number, const struct sigaction *found) {
    remember(number, found);
    int flags = SA_RESTART | SA_ONSTACK;
    /* The program's handler keeps its own stack, unless that may be what has overflowed. */
    if (is_function(found))
        flags &= found->sa_flags | (number == SIGSEGV || number == SIGBUS ? SA_ONSTACK : 0);
    struct sigaction ours = {.sa_sigaction = afterlog_on_signal,
                             .sa_flags = SA_SIGINFO | SA_NODEFER | flags};
    /* A fault inside the handler must reach it, or that fault would become the exit status. */
    sigfillset(&ours.sa_mask);
    sigdelset(&ours.sa_mask, SIGSEGV);
    sigdelset(&ours.sa_mask, SIGBUS);
    return adapter_sigaction(number, &ours, NULL);
}

/* The collector knows this name: frames that it calls are the program's, not ours. */
__attribute__((noinline)) static void afterlog_call_program(const struct sigaction *action,
                                                            int number, siginfo_t *info,
                                                            ucontext_t *context) {
    sigset_t mask = action->sa_mask;
    for (int each = 1; each < NSIG; each++)
        if ((context && sigismember(&context->uc_sigmask, each) == 1) ||
            (each == number && !(action->sa_flags & SA_NODEFER)))
            sigaddset(&mask, each);
    sigset_t ours;
    pthread_sigmask(SIG_SETMASK, &mask, &ours);
    if (action->sa_flags & SA_SIGINFO)
        action->sa_sigaction(number, info, context);
    else
        action->sa_handler(number);
    pthread_sigmask(SIG_BLOCK, &ours, NULL);
}

void signals_note_sigterm(void) {
    struct segment_header *header = process_is_known() ? segment_header() : NULL;
    int64_t now_ns = clock_ns(CLOCK_REALTIME);
    if (header && now_ns - load_relaxed(&header->handled_sigterm_ns) > SHUTDOWN_WINDOW_NS)
        store_relaxed(&header->handled_sigterm_ns, now_ns);
}

/* Unlike a bare raise(), abort() goes on to end the process when the handler returns. */
static bool comes_from_abort(const siginfo_t *info, const ucontext_t *context) {
    if (!context || info->si_signo != SIGABRT || info->si_code != SI_TKILL)
        return false;
    struct registers registers;
    registers_from_context(&registers, context);
    uint64_t words[ABORT_DEPTH_WORDS];
    size_t count = memory_copy(registers.dwarf[MACHINE_SP], words, sizeof words) / sizeof *words;
    for (size_t i = 0; i < count; i++)
        if (words[i] - (uintptr_t)abort - 1 < ABORT_SIZE)
            return true;
    return false;
}

/* The handler finds `saved_errno`, and the program gets what the handler leaves. */
static void let_program_handle(int number, siginfo_t *info, ucontext_t *context, int saved_errno) {
    struct sigaction action = *programs_action(number);
    if (action.sa_flags & SA_RESETHAND)
        remember(number, &(struct sigaction){.sa_handler = SIG_DFL});
    if (number == SIGTERM)
        signals_note_sigterm();
    bool is_suspect = number != SIGTERM || !load_relaxed(&only_notes_sigterm);
    if (is_suspect)
        ending_suspect(info, context);
    errno = saved_errno;
    afterlog_call_program(&action, number, info, context);
    saved_errno = errno;

    /* A handler that gives up resets the signal and lets it come again. It should come to us. */
    struct sigaction now;
    if (adapter_sigaction(number, NULL, &now) == 0 && now.sa_handler == SIG_DFL &&
        !load_relaxed(&restored))
        take(number, &now);
    if (comes_from_abort(info, context))
        ending_by_signal(info, context);
    /* Another library's abort() may be on its way too. */
    else if (is_suspect && is_function(programs_action(number)) &&
             !(number == SIGABRT && info->si_code == SI_TKILL))
        ending_withdraw_suspicion();
    errno = saved_errno;
}

/* The kernel puts the two side by side on the stack, above our frame. */
static bool is_signal_frame(int number, const siginfo_t *info, const void *context) {
    int number_found;
    return llabs((intptr_t)info - (intptr_t)context) < 1024 &&
           memory_copy((uintptr_t)info, &number_found, sizeof number_found) ==
               sizeof number_found &&
           number_found == number;
}

static void dump_and_go_on(siginfo_t *info, const ucontext_t *context) {
    char name[16];
    struct text cause = text_over(name, sizeof name);
    text_append_signal(&cause, info->si_signo);
    if (process_is_known())
        marker_request(
            &(struct trigger){.kind = EVIDENCE_REQUEST, .signal = info, .context = context}, name);
}

static bool is_needed_by_peers(void) {
    const struct segment_header *header = process_is_known() ? segment_header() : NULL;
    return header && flags_show_rank_needed(load_relaxed(&header->flags));
}

static void afterlog_on_signal(int number, siginfo_t *info, void *context) {
    int saved_errno = errno;
    struct sigaction now = {0};
    adapter_sigaction(number, NULL, &now);
    /* A later handler may have the signal, and merely call us as the one before it. */
    bool by_successor = !is_ours(&now) && (is_function(&now) || (now.sa_flags & SA_RESETHAND));
    /* Through signal(), which knows one argument, we get whatever the registers held. */
    siginfo_t bare_info = {.si_signo = number};
    if (!(now.sa_flags & SA_SIGINFO) && !is_signal_frame(number, info, context)) {
        info = &bare_info;
        context = NULL;
    }

    if (sigismember(&settings.dump_signals, number)) {
        dump_and_go_on(info, context);
    } else if (is_function(programs_action(number))) {
        let_program_handle(number, info, context, saved_errno);
        return;
    } else if (sigismember(&harmless_signals, number) &&
               !(number == SIGPIPE && is_needed_by_peers())) {
        if (!by_successor)
            ending_by_harmless_signal(info, context);
    } else if (signal_is_crash(number) || !by_successor) {
        ending_by_signal(info, context);
    }
    errno = saved_errno;
}

static bool is_wanted(int number) {
    return sigismember(&settings.dump_signals, number) ||
           sigismember(&settings.fatal_signals, number) || sigismember(&harmless_signals, number);
}

/* An ignored signal stays so, also across exec. A container's init ignores what it does not handle.
 */
static bool is_ignored(int number, const struct sigaction *action) {
    return action->sa_handler == SIG_IGN ||
           (action->sa_handler == SIG_DFL && !signal_is_crash(number) && getpid() == 1);
}

/*
 * Before Linux 6.15, or with no collector, nobody else can tell Ctrl-C and a closed pipe from a
 * kill. `afterlog run` knows how its command ended, and a helper's unknown end is no incident.
 */
static void choose_harmless_signals(void) {
    static const int numbers[] = {SIGINT, SIGPIPE};
    enum process_role role = process_role();
    if (role == ROLE_COMMAND || role == ROLE_HELPER || sigisemptyset(&settings.fatal_signals))
        return;
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
        struct sigaction found;
        /* Python raises KeyboardInterrupt only if it finds no handler. */
        bool is_pythons = numbers[i] == SIGINT && role == ROLE_LINKED && Py_IsInitialized;
        if (!is_wanted(numbers[i]) && !is_pythons &&
            adapter_sigaction(numbers[i], NULL, &found) == 0 && !is_function(&found))
            sigaddset(&harmless_signals, numbers[i]);
    }
}

void signals_install(void) {
    choose_harmless_signals();
    for (int number = 1; number < CLASSIC_SIGNALS; number++) {
        struct sigaction found;
        if (is_wanted(number) && adapter_sigaction(number, NULL, &found) == 0 &&
            (sigismember(&settings.dump_signals, number) || !is_ignored(number, &found)))
            take(number, &found);
    }
}

bool signals_stand_in_for(int number) {
    return number > 0 && number < CLASSIC_SIGNALS && is_wanted(number) && !load_relaxed(&restored);
}

/* Other handlers mean to go on, and SIGSYS and SIGTRAP may come from the calls that ours makes. */
static bool is_fault(int number) {
    return signal_is_crash(number) && number != SIGSYS && number != SIGTRAP;
}

bool signals_program_handles(int number) {
    struct sigaction now;
    return adapter_sigaction(number, NULL, &now) < 0 ||
           is_function(is_ours(&now) ? programs_action(number) : &now);
}

uint32_t signals_step_aside(void) {
    uint32_t numbers = 0;
    for (int number = 1; number < CLASSIC_SIGNALS; number++) {
        struct sigaction now;
        if (adapter_sigaction(number, NULL, &now) == 0 && is_ours(&now) &&
            adapter_sigaction(number, programs_action(number), NULL) == 0)
            numbers |= 1U << number;
    }
    return numbers;
}

void signals_step_back_in(uint32_t numbers) {
    for (int number = 1; number < CLASSIC_SIGNALS; number++) {
        struct sigaction found;
        if ((numbers >> number & 1) && adapter_sigaction(number, NULL, &found) == 0 &&
            (sigismember(&settings.dump_signals, number) ||
             (!is_ignored(number, &found) && (!is_function(&found) || is_fault(number)))))
            take(number, &found);
    }
}

int signals_exchange(int number, const struct sigaction *action, struct sigaction *old) {
    struct sigaction before;
    if (adapter_sigaction(number, NULL, &before) < 0)
        return -1;
    if (is_ours(&before))
        before = *programs_action(number);
    int result = 0;
    /* Whatever a rank does after SIGTERM was imposed on it, and a verdict must know that. */
    bool is_noted = number == SIGTERM &&
                    may_have_peers(&settings.place.launch, settings.place.rank) &&
                    !sigismember(&settings.dump_signals, number);
    if (action && is_noted && process_is_known())
        store_relaxed(&only_notes_sigterm, true);
    /* A child of vfork has dispositions of its own, but shares our memory. */
    if (action && (is_ours(action) || is_ignored(number, action) ||
                   (is_function(action) && !is_fault(number) && !is_noted) || !process_is_known()))
        result = adapter_sigaction(number, action, NULL);
    else if (action)
        result = take(number, action);
    if (old && result == 0)
        *old = before;
    return result;
}

void afterlog_restore_signals(void) {
    process_start();
    struct guard guard;
    guard_begin(&guard);
    store_relaxed(&restored, true);
    signals_step_aside();
    guard_end(&guard);
}
