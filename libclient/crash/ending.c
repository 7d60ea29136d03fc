#include "libclient/crash/ending.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libclient/core/adapter.h"
#include "libclient/core/guard.h"
#include "libclient/core/leftovers.h"
#include "libclient/core/link.h"
#include "libclient/core/process.h"
#include "libclient/core/segment_writer.h"
#include "libclient/core/settings.h"
#include "libclient/crash/freeze.h"
#include "libclient/crash/incident.h"
#include "libclient/crash/mpi_state.h"
#include "libclient/crash/peers.h"
#include "libclient/crash/signals.h"
#include "shm/base/procfs.h"
#include "shm/base/util.h"

#define CLAIM_ATTEMPTS 500
#define DYING_MARGIN_NS NS_PER_SECOND
#define SUSPICIONS_UNLIMITED 64
#define SUSPICION_INTERVAL_NS (10 * NS_PER_MS)

static pid_t first_thread;
static int first_signal; /* 0 once that thread has finished with the collector */

static struct {
    pid_t tid;
    char text[512];
} explanation;

static pid_t own_tid(void) {
    return (pid_t)syscall(SYS_gettid);
}

void ending_explain_abort(const char *text, size_t length) {
    struct text message = text_over(explanation.text, sizeof explanation.text);
    text_append_bytes(&message, text, length);
    store_relaxed(&explanation.tid, own_tid());
}

static struct trigger trigger_of_signal(const siginfo_t *info, const ucontext_t *context) {
    bool is_explained = info->si_signo == SIGABRT && load_relaxed(&explanation.tid) == own_tid();
    return (struct trigger){.kind = EVIDENCE_SIGNAL,
                            .message = is_explained ? explanation.text : NULL,
                            .signal = info,
                            .context = context};
}

/* Another thread is about to end the process, and its signal must be the exit status. */
static void wait_for_first_thread(void) {
    int64_t deadline_ns =
        clock_ns(CLOCK_MONOTONIC) + link_facts().crash_timeout_ms * NS_PER_MS + DYING_MARGIN_NS;
    while (load_relaxed(&first_thread) && clock_ns(CLOCK_MONOTONIC) < deadline_ns)
        sleep_us(100000);
}

void ending_yield_to_failure(void) {
    pid_t failed = load_relaxed(&first_thread);
    if (failed && failed != own_tid() && process_is_known())
        wait_for_first_thread();
}

/* A segment with no name would go with the process, if no collector has it. */
static void leave_for_recovery(void) {
    struct guard guard;
    if (!guard_lock(&guard))
        return;
    if (!link_connect() && !segment_outlive_process())
        leftovers_count_lost_failure();
    guard_unlock(&guard);
}

static bool is_on_signal_stack(const ucontext_t *context) {
    struct registers registers;
    registers_from_context(&registers, context);
    return registers.dwarf[MACHINE_SP] - (uintptr_t)context->uc_stack.ss_sp <
           context->uc_stack.ss_size;
}

/* The program's handler has raised the signal again, and with it lost the fault's address. */
static bool repeats_suspicion(const struct evidence *evidence, const struct trigger *trigger) {
    if (!trigger->context || load_relaxed(&evidence->state) != EVIDENCE_PROVISIONAL)
        return false;
    struct registers registers;
    registers_from_context(&registers, trigger->context);
    /* Unless it was blocked, it arrives while that handler is still on the signal stack. */
    bool in_handler = is_on_signal_stack(trigger->context);
    bool is_at_same_place = evidence->registers.pc == registers.pc &&
                            (evidence->tid != own_tid() ||
                             evidence->registers.dwarf[MACHINE_SP] == registers.dwarf[MACHINE_SP]);
    /* Where several threads fault at once, the evidence is the last one's. */
    bool is_of_same_fault = (evidence->tid == own_tid() || evidence->signal_code > 0) &&
                            (is_at_same_place || in_handler);
    return is_of_same_fault && evidence->signal == trigger->signal->si_signo &&
           trigger->signal->si_code <= 0;
}

/* A handler that was left by a jump no longer has its signal blocked. */
static bool is_blocked_in(pid_t tid, int signal) {
    char path[64];
    char status[4096];
    struct text text = text_over(path, sizeof path);
    text_append(&text, "/proc/self/task/");
    text_append_number(&text, (uint64_t)tid, 10, 1);
    text_append(&text, "/status");
    const char *mask =
        read_small_file(path, status, sizeof status) ? strstr(status, "\nSigBlk:") : NULL;
    return mask && (strtoull(mask + strlen("\nSigBlk:"), NULL, 16) >> (signal - 1) & 1);
}

/* The process is ended from outside while its own handler still holds up a crash. */
static bool interrupts_crash_handler(const struct trigger *trigger) {
    /* At a crash the segment may be damaged, and nothing guards against that yet. */
    const struct evidence *evidence =
        signal_is_crash(trigger->signal->si_signo) ? NULL : evidence_final();
    if (!evidence || load_relaxed(&evidence->state) != EVIDENCE_PROVISIONAL ||
        !signal_is_crash(evidence->signal) || !trigger->context)
        return false;
    return evidence->tid == own_tid()
               ? sigismember(&trigger->context->uc_sigmask, evidence->signal) == 1 ||
                     is_on_signal_stack(trigger->context)
               : is_blocked_in(evidence->tid, evidence->signal);
}

static void save(const struct trigger *trigger, const char *cause) {
    struct segment_header *header = process_segment();
    if (!header)
        return;
    header->flags &= ~SEGMENT_FLAG_IGNORE_END;
    adapter_add_last_words(trigger->signal ? trigger->signal->si_signo : SIGABRT);
    struct evidence *evidence = evidence_final();
    bool captured = trigger->interrupts_handler || repeats_suspicion(evidence, trigger);
    /* Another thread may be in the middle of a provisional capture. */
    for (int attempt = 0; !evidence_claim_final(); attempt++) {
        if (attempt == CLAIM_ATTEMPTS || load_relaxed(&evidence->state) > EVIDENCE_PROVISIONAL)
            return;
        captured = false;
        sleep_us(200);
    }
    if (!captured)
        evidence_capture(evidence, trigger);
    evidence->is_in_handler = captured && trigger->interrupts_handler;
    link_allow_tracing_to_the_end();
    if (incident_submit_and_wait(evidence, cause) < 0)
        leave_for_recovery();
}

static void set_default_action(int number) {
    /* Not sigaction(), which some MPI libraries replace with one that ignores such calls. */
    const uint64_t default_action[4] = {0};
    syscall(SYS_rt_sigaction, number, default_action, NULL, sizeof(uint64_t));
}

/* Delivered when the handler returns, so that a core dump shows the original place and cause. */
static void hand_on(siginfo_t *info, ucontext_t *context) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    /* The signal may have come in under the temporary mask of ppoll() or sigsuspend(). */
    if (context)
        sigdelset(&context->uc_sigmask, info->si_signo);
    set_default_action(info->si_signo);
    /* Before Linux 6.15 the collector may find the process reaped, and its status gone. */
    if (process_is_known() && segment_header())
        swap_if(&segment_header()->fatal_signal, 0, info->si_signo);
    /* Valgrind would take a queued fault for a crash of its own. */
    if (settings.is_under_valgrind ||
        syscall(SYS_rt_tgsigqueueinfo, getpid(), own_tid(), info->si_signo, info) < 0)
        syscall(SYS_tgkill, getpid(), own_tid(), info->si_signo);
}

static void die_now(int number) {
    set_default_action(number);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    syscall(SYS_tgkill, getpid(), own_tid(), number);
}

static void end_by(const struct trigger *trigger, int number, const char *cause) {
    freeze_must_wait = true;
    if (swap_if(&first_thread, 0, own_tid())) {
        store_relaxed(&first_signal, number);
        save(trigger, cause);
        store_relaxed(&first_signal, 0);
    } else if (load_relaxed(&first_thread) != own_tid()) {
        wait_for_first_thread();
    } else if (load_relaxed(&first_signal)) {
        die_now(load_relaxed(&first_signal)); /* saving the first failure has itself faulted */
    }
}

static void capture_provisionally(const struct trigger *trigger) {
    if (load_relaxed(&first_thread) || !process_is_known())
        return;
    bool had_to_wait = freeze_must_wait;
    freeze_must_wait = true;
    if (evidence_claim_final()) {
        evidence_capture(evidence_final(), trigger);
        evidence_publish(evidence_final(), EVIDENCE_PROVISIONAL);
    }
    freeze_must_wait = had_to_wait;
}

static bool is_helper(void) {
    const struct segment_header *header = segment_header();
    return header ? header->flags & SEGMENT_FLAG_HELPER : process_role() == ROLE_HELPER;
}

void ending_remove_name(void) {
    if (segment_header() && !evidence_is_unsaved())
        segment_unlink();
}

void ending_ignore(void) {
    if (segment_header())
        segment_header()->flags |= SEGMENT_FLAG_IGNORE_END;
    ending_remove_name();
}

/* Also one that it had at its start: the same signal may have ended the parent in between. */
static bool is_ancestor(pid_t pid) {
    const struct segment_header *header = segment_header();
    for (size_t i = 0; header && pid && i < ARRAY_SIZE(header->ancestor_pids); i++)
        if (header->ancestor_pids[i] == pid)
            return true;
    return process_descends_from(pid);
}

/* True if there is nothing to wait for, because the parent wants this end or may do. */
static bool ends_as_helper(const struct trigger *trigger) {
    const siginfo_t *info = trigger->signal;
    if (signal_is_crash(info->si_signo) || info->si_code > 0 || !is_helper())
        return false;
    bool is_from_parent = info->si_pid && info->si_pid == getppid();
    /* Our handler may raise it again, and an ancestor may end a whole group. Senders tell the
     * collector of both. A launcher is an ancestor too, but does not. */
    bool may_be_announced =
        info->si_pid == getpid() || (info->si_uid == getuid() && is_ancestor(info->si_pid));
    if (!is_from_parent && !may_be_announced)
        return false;
    adapter_add_last_words(info->si_signo);
    capture_provisionally(trigger);
    if (is_from_parent)
        ending_ignore();
    return true;
}

/* This process was saved when another rank failed, and the launcher is now clearing up. */
static bool ends_as_peer(const struct trigger *trigger) {
    if (signal_is_crash(trigger->signal->si_signo) || !peers_have_failed())
        return false;
    adapter_add_last_words(trigger->signal->si_signo);
    capture_provisionally(trigger);
    return true;
}

void ending_by_signal(siginfo_t *info, ucontext_t *context) {
    const struct clock_anchor began = clock_anchor_now(settings.clock);
    struct trigger trigger = trigger_of_signal(info, context);
    /* First, since a frozen thread has every signal blocked. */
    trigger.interrupts_handler = process_is_known() && interrupts_crash_handler(&trigger);
    if (process_is_known())
        freeze_other_threads();
    char name[16];
    struct text cause = text_over(name, sizeof name);
    text_append_signal(&cause, info->si_signo);
    if (process_is_known() &&
        (trigger.interrupts_handler || (!ends_as_helper(&trigger) && !ends_as_peer(&trigger))))
        end_by(&trigger, info->si_signo, name);
    /* The collector may see the death late, and the next child of a script by then seem earlier. */
    if (process_is_known() && segment_header() && !segment_header()->exited)
        segment_header()->ended = began;
    freeze_end_soon();
    hand_on(info, context);
}

void ending_by_harmless_signal(siginfo_t *info, ucontext_t *context) {
    if (process_is_known() && !load_relaxed(&first_thread))
        ending_ignore();
    hand_on(info, context);
}

/* A garbage collector may fault a million times a second, and a capture costs ten faults. */
static bool is_suspicion_due(void) {
    static unsigned count;
    static int64_t next_ns;
    if (load_relaxed(&count) < SUSPICIONS_UNLIMITED && add_relaxed(&count, 1))
        return true;
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (now_ns < load_relaxed(&next_ns))
        return false;
    store_relaxed(&next_ns, now_ns + SUSPICION_INTERVAL_NS);
    return true;
}

void ending_suspect(const siginfo_t *info, const ucontext_t *context) {
    if (info->si_signo != SIGABRT && !is_suspicion_due()) {
        ending_withdraw_suspicion();
        return;
    }
    /* A child of fork may have no segment yet, and its handler may exit. */
    if (signal_is_crash(info->si_signo) && process_is_known() && is_helper())
        process_segment();
    /* The program's handler may never come back, and glibc's message says why it aborts. */
    if (info->si_signo == SIGABRT && process_is_known())
        adapter_add_last_words(SIGABRT);
    struct trigger trigger = trigger_of_signal(info, context);
    trigger.may_be_handled = true;
    capture_provisionally(&trigger);
}

void ending_withdraw_suspicion(void) {
    struct evidence *evidence = evidence_final();
    if (evidence && !load_relaxed(&first_thread) && load_relaxed(&evidence->tid) == own_tid())
        swap_if(&evidence->state, EVIDENCE_PROVISIONAL, EVIDENCE_FREE);
}

void ending_by_fatal(const struct site *site, const struct text *message) {
    struct guard guard;
    guard_begin(&guard);
    /* The program's handler for the abort may need its threads. */
    if (process_is_known() && !signals_program_handles(SIGABRT))
        freeze_other_threads();
    end_by(&(struct trigger){.kind = EVIDENCE_FATAL, .site = site, .message = message->data},
           SIGABRT, "fatal");
    freeze_end_soon();
    guard_end(&guard);
}

void ending_by_mpi_abort(int code, const char *message) {
    struct guard guard;
    guard_begin(&guard);
    /* One call of MPI_Abort may pass through several of our hooks. */
    if (process_is_known() && load_relaxed(&first_thread) != own_tid())
        end_by(
            &(struct trigger){.kind = EVIDENCE_MPI_ABORT, .message = message, .abort_code = code},
            SIGABRT, "MPI_Abort");
    guard_end(&guard);
}

/* A handler that was left by a jump no longer has its signal blocked, or the signal stack. */
bool ending_is_in_handler_of_suspect(const sigset_t *blocked) {
    const struct evidence *evidence = evidence_final();
    stack_t stack;
    return evidence && load_relaxed(&evidence->state) == EVIDENCE_PROVISIONAL &&
           evidence->tid == own_tid() &&
           (sigismember(blocked, evidence->signal) == 1 ||
            (sigaltstack(NULL, &stack) == 0 && (stack.ss_flags & SS_ONSTACK)));
}

void ending_by_exit(int code) {
    struct guard guard;
    guard_begin(&guard);
    pid_t failed = load_relaxed(&first_thread);
    ending_yield_to_failure();
    adapter_add_last_words(0);
    struct segment_header *header = segment_header();
    if (header) {
        bool has_crashed = code != 0 && ending_is_in_handler_of_suspect(&guard.mask);
        bool has_failed = mpi_state_note_exit() || code != 0;
        /* Only the collector will learn whether its peers still needed it. */
        bool may_be_early = header->flags & SEGMENT_FLAG_JOINED_TORCH;
        bool is_end_ignored = !has_crashed && !may_be_early && is_helper();
        if (is_end_ignored)
            ending_ignore();
        if ((has_failed || may_be_early) && !has_crashed)
            capture_provisionally(&(struct trigger){.kind = EVIDENCE_EXIT});
        header->exit_code = code;
        header->ended = clock_anchor_now(settings.clock);
        /* Read only once the process is gone, so nothing pairs with this. */
        store_release(&header->exited, 1);
        /* A collector has the descriptor. The name is needed only by one that has yet to start. */
        if (!has_failed && !is_end_ignored && !(header->flags & SEGMENT_FLAG_TRACED))
            ending_remove_name();
        if ((has_failed && !is_end_ignored) || evidence_is_unsaved())
            leave_for_recovery();
        if (has_failed && !is_end_ignored && !failed && !header->exception_sequence)
            peers_await_copies_at_exit(code);
    }
    guard_end(&guard);
}

void ending_forget_parent(void) {
    first_thread = first_signal = 0;
    freeze_forget_parent();
}
