#include "collectord/worker/cause.h"

#include <signal.h>
#include <sys/wait.h>

#include "shm/base/text.h"
#include "shm/base/util.h"
#include "shm/format/names.h"
#include "shm/job/launch.h"

/* A forked child that ends sooner than this, for no certain cause, is taken for a helper. */
#define HELPER_LIFETIME_NS (2 * NS_PER_SECOND)
#define OVERFLOW_MARGIN 4096
#define EXIT_OF_LOADER 127

static const struct cause no_incident = {.reason = REASON_NONE};

static enum reason reason_of_signal(int signal) {
    return signal_is_crash(signal) ? REASON_CRASH
           : signal == SIGKILL     ? REASON_KILLED
                                   : REASON_TERMINATED;
}

struct cause cause_of_evidence(const struct evidence *evidence) {
    struct cause cause = {.reason = REASON_REQUEST,
                          .signal = evidence->signal,
                          .exit_code = -1,
                          .uses_evidence = true};
    if (evidence->kind == EVIDENCE_FATAL)
        cause.signal = SIGABRT;
    if (evidence->kind == EVIDENCE_SIGNAL || evidence->kind == EVIDENCE_FATAL)
        cause.reason = reason_of_signal(cause.signal);
    else if (evidence->kind == EVIDENCE_ERROR)
        cause.reason = REASON_ERROR;
    else if (evidence->kind == EVIDENCE_PYTHON_EXCEPTION)
        cause.reason = REASON_CRASH;
    if (evidence->kind == EVIDENCE_MPI_ABORT) {
        cause.reason = REASON_EXIT;
        cause.exit_code = evidence->abort_code & 0xff;
    }
    return cause;
}

static bool is_early_exit(int code, const struct death *death,
                          const struct segment_header *header) {
    return death_deserts_peers(death, header->flags, header->exited) ||
           (code != 0 && flags_show_rank_joined(header->flags) &&
            !(header->flags & SEGMENT_FLAG_LEFT) && may_have_peers(&header->launch, header->rank));
}

static struct cause cause_of_exit(int code, const struct death *death,
                                  const struct segment_header *header,
                                  const struct evidence *provisional) {
    bool is_early = is_early_exit(code, death, header);
    if (code == 0 && !is_early)
        return (struct cause){.reason =
                                  header->flags & SEGMENT_FLAG_TRACED ? REASON_EXIT : REASON_NONE};
    if (!provisional || !header->exited || provisional->kind != EVIDENCE_SIGNAL)
        return (struct cause){.reason = REASON_EXIT,
                              .exit_code = code,
                              .is_early_exit = is_early,
                              .uses_evidence = provisional && provisional->kind == EVIDENCE_EXIT};
    /* exit() replaces the evidence, unless it is called from that signal's handler. */
    struct cause cause = cause_of_evidence(provisional);
    cause.exit_code = code;
    cause.note = "the program's own handler took the signal, and called exit()";
    return cause;
}

static struct cause cause_of_signal(int signal, const struct death *death, uint32_t flags,
                                    const struct evidence *provisional) {
    if (provisional && (provisional->kind == EVIDENCE_FATAL || provisional->signal == signal))
        return cause_of_evidence(provisional);
    /* Ctrl-C and a closed pipe are how users end programs, but one rank's pipe ends a job. */
    if ((signal == SIGINT || (signal == SIGPIPE && !flags_show_rank_needed(flags))) &&
        death->kind != DEATH_PASSED_UP)
        return no_incident;
    struct cause cause = {.reason = death->oom ? REASON_OOM : reason_of_signal(signal),
                          .signal = signal,
                          .exit_code = -1,
                          .inferred = death->oom == OOM_CGROUP_COUNTER};
    if (cause.inferred)
        cause.note = "its cgroup counted an out-of-memory kill, but does not say of which process";
    else if (signal_is_crash(signal) && signal != SIGABRT && (flags & SEGMENT_FLAG_KEEPS_SIGNALS))
        cause.was_blocked = true;
    else if (signal_is_crash(signal))
        cause.note = "no stack: the thread had the signal blocked, another handler had it, or a "
                     "thread that never logged overflowed its stack";
    return cause;
}

static struct cause cause_of_status(const struct death *death, const struct segment_header *header,
                                    const struct evidence *provisional) {
    int status = death->wait_status;
    if (status >= 0 && WIFSIGNALED(status))
        return cause_of_signal(WTERMSIG(status), death, header->flags, provisional);
    /* The exception is the incident, and the exit only follows from it. */
    if (header->exception_sequence && (status >= 0 || header->exited))
        return no_incident;
    bool lived_long =
        death->realtime_ns && header->started.realtime_ns < death->realtime_ns - HELPER_LIFETIME_NS;
    bool may_be_helper =
        (header->flags & (SEGMENT_FLAG_FORKED | SEGMENT_FLAG_TRACED)) == SEGMENT_FLAG_FORKED &&
        death->kind != DEATH_PASSED_UP && !lived_long && !header->exited && !provisional;
    /* The status may be that of a program that the helper became by exec. */
    if (may_be_helper && (status < 0 || !death->never_replaced))
        return no_incident;
    if (status >= 0 || header->exited)
        return cause_of_exit(status >= 0 ? WEXITSTATUS(status) : header->exit_code & 0xff, death,
                             header, provisional);
    return (struct cause){.reason = REASON_UNKNOWN, .exit_code = -1, .needs_records = !provisional};
}

struct cause cause_of_death(const struct death *death, const struct segment_header *header,
                            const struct evidence *provisional) {
    if (death_is_ignored(death))
        return no_incident;
    if (provisional && provisional->kind == EVIDENCE_MPI_ABORT)
        return cause_of_evidence(provisional);
    struct cause cause = cause_of_status(death, header, provisional);
    if ((header->flags & SEGMENT_FLAG_HELPER) && death->kind == DEATH_PLAIN &&
        (!cause.signal || cause.signal == SIGHUP))
        return no_incident;
    if (provisional && provisional->kind == EVIDENCE_SIGNAL && !cause.uses_evidence &&
        !cause_is_clean_exit(&cause))
        cause.uses_evidence = cause.evidence_is_earlier = true;
    return cause;
}

void cause_add_loader_error(struct cause *cause, const struct evidence *final) {
    if (cause->reason != REASON_EXIT || cause->exit_code != EXIT_OF_LOADER)
        return;
    if (final->state == EVIDENCE_FREE && starts_with(final->message, "symbol lookup error"))
        cause->message = final->message;
    else
        cause->note = "it did not call exit(); the dynamic loader ends a program with this code "
                      "when a symbol is missing, and names that on stderr";
}

bool cause_is_clean_exit(const struct cause *cause) {
    return cause->reason == REASON_EXIT && cause->exit_code == 0 && !cause->uses_evidence &&
           !cause->is_early_exit;
}

bool cause_is_clearing_up(const struct cause *cause) {
    enum reason reason = cause->reason;
    return reason == REASON_TERMINATED || reason == REASON_KILLED || reason == REASON_UNKNOWN ||
           (reason == REASON_EXIT && exit_code_is_termination(cause->exit_code));
}

bool evidence_shows_overflow(const struct evidence *evidence) {
    if (evidence->signal != SIGSEGV || evidence->signal_code <= 0 ||
        evidence->signal_code == SI_KERNEL || evidence->fault_address == evidence->registers.pc ||
        !evidence->stacks[0].size)
        return false;
    /* The fault lies between the stack pointer and the lowest part of the stack that exists. */
    uint64_t lowest = evidence->registers.dwarf[MACHINE_SP] - OVERFLOW_MARGIN;
    return evidence->fault_address >= lowest &&
           evidence->fault_address < evidence->stack_addresses[0] + MACHINE_RED_ZONE;
}

const char *signal_code_name(int signal, int code, const char **meaning) {
#define CODE(signal, code, meaning) \
    { signal, code, #code, meaning }
    static const struct {
        int signal;
        int code;
        const char *name;
        const char *meaning;
    } codes[] = {
        CODE(SIGSEGV, SEGV_MAPERR, "address not mapped"),
        CODE(SIGSEGV, SEGV_ACCERR, "access not permitted"),
        CODE(SIGSEGV, SI_KERNEL, "invalid or misaligned address"),
        CODE(SIGBUS, BUS_ADRALN, "misaligned address"),
        CODE(SIGBUS, BUS_ADRERR, "nothing behind the address, as in a truncated or full file"),
        CODE(SIGBUS, BUS_MCEERR_AR, "hardware memory error"),
        CODE(SIGILL, ILL_ILLOPC, "illegal instruction"),
        CODE(SIGILL, ILL_ILLOPN, "illegal instruction"),
        CODE(SIGFPE, FPE_INTDIV, "integer division by zero, or its overflow"),
        CODE(SIGFPE, FPE_FLTDIV, "floating-point division by zero"),
        CODE(SIGFPE, FPE_FLTOVF, "floating-point overflow"),
        CODE(SIGFPE, FPE_FLTUND, "floating-point underflow"),
        CODE(SIGFPE, FPE_FLTINV, "invalid floating-point operation"),
    };
    for (size_t i = 0; i < ARRAY_SIZE(codes); i++)
        if (codes[i].signal == signal && codes[i].code == code) {
            *meaning = codes[i].meaning;
            return codes[i].name;
        }
    return NULL;
}
