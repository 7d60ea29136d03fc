#include "collectord/cli/run/relay.h"

#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "shm/base/clock.h"

#define HOLD_NS (100 * NS_PER_MS)
/* timeout(1) signals its child and then its group, which a program mostly gets as one signal. */
#define MERGE_NS (30 * NS_PER_MS)

#define SEEN_BY(kind) (1U << (kind))
#define SEEN_BY_RUN SEEN_BY(WITNESS_COUNT)

/* One signal of one sender, however many of our processes got it. */
struct relay_signal {
    struct signalfd_siginfo info;
    int64_t time_ns;
    unsigned seen_by;
    bool has_arrived; /* at the command, or need not be passed on */
};

static bool is_realtime(const struct signalfd_siginfo *info) {
    return (int)info->ssi_signo >= SIGRTMIN;
}

static bool is_same(const struct signalfd_siginfo *a, const struct signalfd_siginfo *b) {
    return a->ssi_signo == b->ssi_signo && a->ssi_pid == b->ssi_pid && a->ssi_code == b->ssi_code &&
           a->ssi_ptr == b->ssi_ptr;
}

static bool is_stop(uint32_t number) {
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* As in the kernel, a stop and a SIGCONT discard each other while they are pending. */
static bool cancels(uint32_t later, uint32_t earlier) {
    return (later == SIGCONT && is_stop(earlier)) || (is_stop(later) && earlier == SIGCONT);
}

/* Finds the entry that another of our processes has made for this signal, or adds one. */
static struct relay_signal *note(struct relay *relay, const struct signalfd_siginfo *info,
                                 unsigned observer) {
    struct relay_signal *found = NULL;
    for (struct relay_signal *each = relay->items; each < relay->items + relay->count; each++)
        if (is_same(&each->info, info) && !(each->seen_by & observer) &&
            !(found && is_realtime(info)))
            found = each;
    if (!found) {
        found = array_push(relay->items, relay->count);
        *found = (struct relay_signal){.info = *info};
    }
    if (!found->seen_by || observer == SEEN_BY_RUN)
        found->time_ns = clock_ns(CLOCK_MONOTONIC);
    found->seen_by |= observer;
    return found;
}

/* Not passed on: signals about our own children and socket, our SIGPIPE, and the witness's SIGCONT.
 */
static bool is_for_us(const struct relay *relay, const struct signalfd_siginfo *info) {
    pid_t sender = (pid_t)info->ssi_pid;
    return (info->ssi_code > 0 && info->ssi_code != SI_KERNEL) || sender == getpid() ||
           (sender && sender == relay->witnesses[WITNESS_OF_JOB].pid);
}

static void read_own(struct relay *relay) {
    for (struct signalfd_siginfo info; read(relay->signals, &info, sizeof info) == sizeof info;) {
        sigaddset(&relay->received, (int)info.ssi_signo);
        if (is_for_us(relay, &info))
            continue;
        for (size_t i = 0; i < relay->count; i++)
            relay->items[i].has_arrived |= (relay->items[i].seen_by & SEEN_BY_RUN) &&
                                           cancels(info.ssi_signo, relay->items[i].info.ssi_signo);
        note(relay, &info, SEEN_BY_RUN);
    }
}

static void read_witness(struct relay *relay, enum witness_kind kind) {
    for (struct signalfd_siginfo info; witness_read(&relay->witnesses[kind], &info);) {
        /* Read our own copy first, or the witness's would be paired with an earlier signal. */
        read_own(relay);
        note(relay, &info, SEEN_BY(kind))->has_arrived |=
            kind == WITNESS_OF_JOB || getpgid(relay->command) == getpgrp();
    }
}

static void ask_witnesses(struct relay *relay) {
    for (enum witness_kind kind = 0; kind < WITNESS_COUNT; kind++)
        witness_ask(&relay->witnesses[kind], relay->command, false);
    for (enum witness_kind kind = 0; kind < WITNESS_COUNT; kind++)
        read_witness(relay, kind);
}

/* True if the sender sent the same signal right afterwards to the group or the job. */
static bool is_merged(const struct relay *relay, const struct relay_signal *signal) {
    for (const struct relay_signal *later = signal + 1;
         !is_realtime(&signal->info) && later < relay->items + relay->count; later++)
        if (signal->seen_by == SEEN_BY_RUN && later->seen_by != SEEN_BY_RUN &&
            is_same(&later->info, &signal->info) && later->time_ns - signal->time_ns < MERGE_NS)
            return true;
    return false;
}

/* Keeps the original sender, so that neither the program nor its incident names us. */
static void send_to(pid_t target, const struct signalfd_siginfo *info) {
    siginfo_t queued = {.si_signo = (int)info->ssi_signo, .si_code = SI_QUEUE};
    queued.si_pid = (pid_t)info->ssi_pid;
    queued.si_uid = info->ssi_uid;
    queued.si_value.sival_ptr = (void *)info->ssi_ptr;
    if (syscall(SYS_rt_sigqueueinfo, target, queued.si_signo, &queued) < 0)
        kill(target, queued.si_signo);
}

static void deliver(const struct relay *relay, const struct relay_signal *signal) {
    if (!(signal->seen_by & SEEN_BY_RUN) || signal->has_arrived || is_merged(relay, signal))
        return;
    /* Alone it would have led our group, and so not have left it by making its own, as `timeout`
     * does. */
    if ((signal->seen_by & SEEN_BY(WITNESS_OF_GROUP)) && getpgrp() == getpid() &&
        getpgid(relay->command) == relay->command && (pid_t)signal->info.ssi_pid != relay->command)
        kill(-relay->command, (int)signal->info.ssi_signo);
    else if ((pid_t)signal->info.ssi_pid != relay->command)
        send_to(relay->command, &signal->info);
    /* What the command sends to its parent is meant for whoever started us. */
    else if (signal->seen_by == SEEN_BY_RUN && relay->parent && relay->parent == getppid())
        send_to(relay->parent, &signal->info);
}

static void deliver_until(struct relay *relay, int64_t time_ns) {
    size_t due = 0;
    for (; due < relay->count && relay->items[due].time_ns <= time_ns; due++)
        deliver(relay, &relay->items[due]);
    relay->count -= due;
    if (due)
        memmove(relay->items, relay->items + due, relay->count * sizeof *relay->items);
}

bool relay_init(struct relay *relay, char **command) {
    sigset_t all;
    sigfillset(&all);
    *relay = (struct relay){.parent = getppid(),
                            .signals = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC)};
    for (enum witness_kind kind = 0; relay->signals >= 0 && kind < WITNESS_COUNT; kind++)
        witness_start(&relay->witnesses[kind], kind, command);
    return relay->signals >= 0;
}

void relay_begin(struct relay *relay, pid_t command) {
    relay->command = command;
    /* Signals that the witnesses got so far may predate the command. */
    ask_witnesses(relay);
    for (size_t i = 0; i < relay->count; i++) {
        relay->items[i].seen_by &= SEEN_BY_RUN;
        relay->items[i].has_arrived = false;
    }
}

void relay_done(struct relay *relay) {
    if (relay->command) {
        read_own(relay);
        if (relay_has_undelivered(relay))
            ask_witnesses(relay);
        deliver_until(relay, INT64_MAX);
    }
    for (enum witness_kind kind = 0; kind < WITNESS_COUNT; kind++)
        witness_stop(&relay->witnesses[kind]);
    close_fd(&relay->signals);
    free(relay->items);
}

static int timeout_ms(const struct relay *relay, int call_signal) {
    if (sigismember(&relay->received, call_signal))
        return 0;
    if (!relay->count)
        return -1;
    int64_t left_ns = relay->items->time_ns + HOLD_NS - clock_ns(CLOCK_MONOTONIC);
    return left_ns > 0 ? (int)(left_ns / NS_PER_MS) + 1 : 0;
}

bool relay_step(struct relay *relay, int call_signal) {
    struct pollfd events[] = {{relay->signals, POLLIN, 0},
                              {relay->witnesses[WITNESS_OF_GROUP].socket, POLLIN, 0},
                              {relay->witnesses[WITNESS_OF_JOB].socket, POLLIN, 0}};
    poll(events, ARRAY_SIZE(events), timeout_ms(relay, call_signal));
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    read_own(relay);
    if (relay->count || events[1].revents || events[2].revents)
        ask_witnesses(relay);
    deliver_until(relay, now_ns - HOLD_NS);
    bool was_called = sigismember(&relay->received, call_signal);
    sigemptyset(&relay->received);
    return was_called;
}

bool relay_has_undelivered(const struct relay *relay) {
    for (size_t i = 0; i < relay->count; i++)
        if ((relay->items[i].seen_by & SEEN_BY_RUN) && !relay->items[i].has_arrived)
            return true;
    return false;
}

void relay_stop_alike(struct relay *relay, int signal) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    witness_ask(&relay->witnesses[WITNESS_OF_JOB], relay->command, true);
    read_witness(relay, WITNESS_OF_JOB);
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise(signal);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
    witness_ask(&relay->witnesses[WITNESS_OF_JOB], relay->command, false);
    read_witness(relay, WITNESS_OF_JOB);
}
