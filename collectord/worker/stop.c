#include "collectord/worker/stop.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/base/proc.h"
#include "shm/base/clock.h"

/* Short, since the other threads stand still while we wait for one that is stuck in a driver. */
#define STOP_TIMEOUT_NS (250 * NS_PER_MS)
/* A thread needs a processor in order to stop, and on a crowded node must wait for one. */
#define RUNNABLE_TIMEOUT_NS NS_PER_SECOND
#define LISTING_ROUNDS_MAX 8
#define DEBUGGER_WAIT_US 50000

struct session {
    pid_t pid;
    while_stopped *action;
    void *context;
    struct tracee *tracees;
    size_t count;
    size_t seized_count;
    int error;
};

/* The letter of its state, as ps(1) shows it. */
static bool is_in_state(pid_t pid, char state, char status[STATUS_SIZE]) {
    read_text(status, STATUS_SIZE, "/proc/%d/status", pid);
    const char *field = status_field(status, "State");
    return field[strspn(field, " \t")] == state;
}

bool process_is_suspended(pid_t pid) {
    char status[STATUS_SIZE];
    return is_in_state(pid, 'T', status);
}

static uint64_t switch_count(const char *status) {
    return strtoull(status_field(status, "voluntary_ctxt_switches"), NULL, 10);
}

/* Under strace a process is stopped most of the time too, but moves on. */
bool process_is_debugged(pid_t pid) {
    char status[STATUS_SIZE];
    if (!is_in_state(pid, 't', status))
        return false;
    uint64_t before = switch_count(status);
    usleep(DEBUGGER_WAIT_US);
    return is_in_state(pid, 't', status) && switch_count(status) == before;
}

static bool is_listed(const struct session *session, size_t count, pid_t tid) {
    for (size_t i = 0; i < count; i++)
        if (session->tracees[i].tid == tid)
            return true;
    return false;
}

static void seize_new_threads(struct session *session) {
    auto_free char *path = string_printf("/proc/%d/task", session->pid);
    auto_closedir DIR *listing = listing_open(AT_FDCWD, path);
    size_t known = session->count;
    for (const char *name; (name = listing_next(listing));) {
        pid_t tid = (pid_t)strtol(name, NULL, 10);
        if (is_listed(session, known, tid))
            continue;
        struct tracee *tracee = array_push(session->tracees, session->count);
        tracee->tid = tid;
        tracee->call = blocked_call_of(tid);
        tracee->seized = ptrace(PTRACE_SEIZE, tid, NULL, NULL) == 0;
        if (!tracee->seized)
            session->error = -errno;
        session->seized_count += tracee->seized;
    }
    /* Interrupt only now, so that no thread stands still while the others are being seized. */
    for (size_t i = known; i < session->count; i++)
        if (session->tracees[i].seized)
            ptrace(PTRACE_INTERRUPT, session->tracees[i].tid, NULL, NULL);
}

/* 0 once the thread is no longer worth waiting for. */
static int64_t time_left_ns(pid_t tid, int64_t since_ns) {
    int64_t waited_ns = clock_ns(CLOCK_MONOTONIC) - since_ns;
    if (waited_ns < STOP_TIMEOUT_NS)
        return STOP_TIMEOUT_NS - waited_ns;
    struct proc_stat stat;
    return waited_ns < RUNNABLE_TIMEOUT_NS && proc_stat_read(tid, &stat) && stat.runnable
               ? RUNNABLE_TIMEOUT_NS - waited_ns
               : 0;
}

static void wait_until_stopped(struct tracee *tracee, int64_t since_ns) {
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    int status = 0;
    pid_t changed;
    /* The last look comes after the timeout has run out, as the thread may stop just then. */
    for (int64_t left_ns = 1; (changed = waitpid(tracee->tid, &status, __WALL | WNOHANG)) == 0;) {
        if (!left_ns)
            return;
        left_ns = time_left_ns(tracee->tid, since_ns);
        sigtimedwait(&child, NULL, &(struct timespec){.tv_nsec = left_ns});
    }
    tracee->seized = tracee->stopped = changed > 0 && WIFSTOPPED(status);
    if (tracee->stopped && status >> 16 == 0)
        tracee->signal = WSTOPSIG(status);
    tracee->is_group_stop = status >> 16 == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP;
}

static void release(const struct tracee *tracee) {
    if (!tracee->is_group_stop)
        restart_interrupted_call(tracee->tid, &tracee->call);
    ptrace(PTRACE_DETACH, tracee->tid, NULL, (long)tracee->signal);
}

static void *trace(void *argument) {
    struct session *session = argument;
    int64_t since_ns = 0;
    /* Until it stops, a thread may start another. */
    for (size_t round = 0, waited = 0; round < LISTING_ROUNDS_MAX; round++) {
        seize_new_threads(session);
        since_ns = since_ns ? since_ns : clock_ns(CLOCK_MONOTONIC);
        if (waited == session->count)
            break;
        for (; waited < session->count; waited++)
            if (session->tracees[waited].seized)
                wait_until_stopped(&session->tracees[waited], since_ns);
    }
    if (session->seized_count)
        session->action(session->context, session->tracees, session->count);
    for (size_t i = 0; i < session->count; i++)
        if (session->tracees[i].stopped)
            release(&session->tracees[i]);
    return NULL;
}

int process_stop(pid_t pid, while_stopped *action, void *context) {
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &child, NULL);

    /* A thread that never stopped cannot be detached, except by the end of its tracer. */
    struct session session = {.pid = pid, .action = action, .context = context, .error = -ESRCH};
    pthread_t tracer;
    int error = pthread_create(&tracer, NULL, trace, &session);
    if (error)
        return -error;
    pthread_join(tracer, NULL);
    free(session.tracees);
    return session.seized_count ? 0 : session.error;
}
