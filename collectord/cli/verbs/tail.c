#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/files.h"
#include "collectord/base/identity.h"
#include "collectord/base/memory.h"
#include "collectord/base/proc.h"
#include "collectord/base/segment_file.h"
#include "collectord/cli/records/live_log.h"
#include "collectord/cli/records/record_printer.h"
#include "collectord/cli/values.h"

static const char help[] =
    "Usage: afterlog tail [OPTION]... PID\n"
    "\n"
    "Prints the last records of a running process. It needs no collector, saves nothing and does\n"
    "not stop the process.\n"
    "\n"
    "  -f, --follow        go on with new records until the process ends\n"
    "  -n, --lines COUNT   the last COUNT rather than 10\n" HELP_ON_RECORDS HELP_ON_NO_REDACT;

#define DEFAULT_COUNT 10
/* A log call wakes nobody, so we poll: soon after a record, and less often without one. */
#define PAUSE_MIN_MS 2
#define PAUSE_MAX_MS 50

struct tail {
    pid_t pid;
    uint64_t start_ticks; /* tells the process from a later one with the same id */
    struct record_printer printer;
    bool follows;
    bool has_begun; /* the records from before our start are printed */
    bool has_reported_damage;
    int pause_ms;
};

static bool has_ended(const struct tail *tail) {
    char status[STATUS_SIZE];
    struct proc_stat stat;
    if (!proc_stat_read(tail->pid, &stat) || stat.start_ticks != tail->start_ticks ||
        !read_text(status, sizeof status, "/proc/%d/status", tail->pid))
        return true;
    /* The main thread alone may have ended. */
    return strncmp(status_field(status, "State"), "\tZ", 2) == 0 &&
           strtol(status_field(status, "Threads"), NULL, 10) <= 1;
}

static void name_threads(struct tail *tail) {
    if (!tail->printer.thread_name_count)
        return;
    auto_free char *path = string_printf("/proc/%d/task", tail->pid);
    auto_closedir DIR *threads = listing_open(AT_FDCWD, path);
    for (const char *tid; (tid = listing_next(threads));) {
        char name[64];
        char status[STATUS_SIZE];
        if (!read_text(name, sizeof name, "%s/%s/comm", path, tid) ||
            !read_text(status, sizeof status, "%s/%s/status", path, tid))
            continue;
        name[strcspn(name, "\n")] = '\0';
        record_printer_name_thread(&tail->printer,
                                   status_inner_id(status, (pid_t)strtol(tid, NULL, 10)), name);
    }
}

static void report_count(uint64_t count, const char *fate) {
    if (count)
        complain("%" PRIu64 " %s %s", count, count == 1 ? "record was" : "records were", fate);
}

static void report_losses(struct tail *tail, const struct live_log *log) {
    struct losses losses = history_losses(log->history);
    if (tail->has_begun) {
        report_count(losses.overwritten, "overwritten before being read");
        report_count(losses.incomplete, "begun and not finished");
    }
    report_count(log->dropped, "dropped for lack of memory");
    if (!tail->has_reported_damage && (losses.damaged || log->segment.header_damaged)) {
        complain("process %d has damaged its shared memory; records may be missing", tail->pid);
        tail->has_reported_damage = true;
    }
}

static void print_batch(struct tail *tail, struct live_log *log) {
    if (!tail->has_begun)
        history_limit(log->history, log->segment.reader.header.cleared_before_ticks, UINT64_MAX);
    struct log_record record;
    bool has_record = live_log_next(log, &record);
    if (has_record) {
        tail->pause_ms = PAUSE_MIN_MS;
        name_threads(tail);
    }
    for (; has_record && !ferror(stdout); has_record = live_log_next(log, &record))
        record_printer_add(&tail->printer, &record);
    record_printer_flush(&tail->printer);
    report_losses(tail, log);
    tail->has_begun = true;
}

/* False if nobody reads the output any more. */
static bool pause_for_records(struct tail *tail) {
    if (ferror(stdout))
        return false;
    if (poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, tail->pause_ms) > 0) {
        raise(SIGPIPE); /* as the next write would */
        return false;
    }
    tail->pause_ms = (int)min_size((size_t)tail->pause_ms * 2, PAUSE_MAX_MS);
    return true;
}

/* Takes `fd` over. With --follow, until the process leaves the segment by its end or by exec. */
static bool print_segment(struct tail *tail, int fd, uint64_t id) {
    __attribute__((cleanup(live_log_done))) struct live_log log;
    int result = live_log_init(&log, fd, id);
    while (result == 0 && (result = live_log_read_batch(&log, !tail->follows)) == 0) {
        print_batch(tail, &log);
        if (!tail->follows || log.has_ended)
            return true;
        if (!pause_for_records(tail))
            return false;
    }
    complain("cannot read the records of process %d: %s", tail->pid,
             result == -EPROTONOSUPPORT ? "its libafterlog is newer than this afterlog"
                                        : strerror(-result));
    return false;
}

static void explain_refusal(pid_t pid, int error) {
    if (error == -ENODATA)
        complain("process %d is not recorded; it must be linked with libafterlog and, if it was "
                 "forked, have logged",
                 pid);
    else if (error == -ESTALE)
        complain("process %d has closed its segment, which has no name; only root can read it",
                 pid);
    else
        complain("cannot read the records of process %d: %s", pid, strerror(-error));
}

/* The program that exec started may be recorded, or may exec one that is. */
static bool follow_through_exec(struct tail *tail) {
    for (tail->pause_ms = PAUSE_MIN_MS; !has_ended(tail);) {
        uint64_t id;
        int fd = segment_file_open(tail->pid, &id);
        if (fd >= 0) {
            if (!print_segment(tail, fd, id))
                return false;
            continue;
        }
        /* The files of a process that is just ending or in exec are out of reach for a moment. */
        struct proc_stat stat;
        if (fd != -ENODATA && tail->pause_ms == PAUSE_MAX_MS && proc_stat_read(tail->pid, &stat) &&
            !stat.exiting && segment_file_open(tail->pid, &id) == fd) {
            explain_refusal(tail->pid, fd);
            return false;
        }
        if (!pause_for_records(tail))
            return false;
    }
    return true;
}

/* Returns the segment's descriptor with the rights of the process's user, or -1. */
static int open_as_its_user(struct tail *tail, uint64_t *id) {
    char status[STATUS_SIZE];
    struct proc_stat stat;
    if (!proc_stat_read(tail->pid, &stat) ||
        !read_text(status, sizeof status, "/proc/%d/status", tail->pid)) {
        complain(kill(tail->pid, 0) < 0 && errno == EPERM ? "process %d is another user's"
                                                          : "there is no process %d",
                 tail->pid);
        return -1;
    }
    pid_t leader = (pid_t)strtol(status_field(status, "Tgid"), NULL, 10);
    if (leader != tail->pid) {
        complain("%d is a thread; its process is %d", tail->pid, leader);
        return -1;
    }
    tail->start_ticks = stat.start_ticks;
    __attribute__((cleanup(identity_done))) struct identity identity;
    identity_from_status(&identity, status);
    if (geteuid() != 0 && identity.uid != geteuid()) {
        complain("process %d is another user's; only user %u and root can read its records",
                 tail->pid, identity.uid);
        return -1;
    }
    int fd = segment_file_open(tail->pid, id);
    int result = fd < 0 ? fd : identity_assume(&identity);
    if (result == 0)
        return fd;
    if (fd >= 0)
        complain("cannot become user %u: %s", identity.uid, strerror(-result));
    else if (has_ended(tail))
        complain("process %d has ended; see `afterlog list %d`", tail->pid, tail->pid);
    else
        explain_refusal(tail->pid, fd);
    close_fd(&fd);
    return -1;
}

static bool tail_process(struct tail *tail) {
    uint64_t id;
    int fd = open_as_its_user(tail, &id);
    if (fd < 0)
        return false;
    name_threads(tail);
    const char *unknown = record_printer_unknown_thread(&tail->printer);
    if (unknown)
        complain("process %d has no thread named '%s'%s", tail->pid, unknown,
                 tail->follows ? " yet" : "; give the thread's id");
    if (unknown && !tail->follows) {
        close(fd);
        return false;
    }
    return print_segment(tail, fd, id) && (!tail->follows || follow_through_exec(tail));
}

static int parse_and_run(struct tail *tail, int argc, char **argv) {
    static const struct option options[] = {
        OPTIONS_OF_RECORDS,
        {"follow", no_argument, NULL, 'f'},
        {"json", no_argument, NULL, OPTION_JSON},
        {"no-pager", no_argument, NULL, OPTION_NO_PAGER},
        {"help", no_argument, NULL, 'h'},
        {"no-redact", no_argument, NULL, OPTION_NO_REDACT},
        {0},
    };
    for (int option;
         (option = next_verb_option(argc, argv, ":fh" LETTERS_OF_RECORDS, options, help, NULL));) {
        tail->follows |= option == 'f';
        if (!record_printer_apply_option(&tail->printer, option))
            return EXIT_USAGE;
    }
    if (!expect_one_pid(argv + optind, &tail->pid))
        return EXIT_USAGE;
    return tail_process(tail) ? EXIT_SUCCESS : EXIT_FAILURE;
}

int verb_tail(int argc, char **argv) {
    struct tail tail = {.printer = record_printer_new(DEFAULT_COUNT), .pause_ms = PAUSE_MIN_MS};
    int code = parse_and_run(&tail, argc, argv);
    record_printer_done(&tail.printer);
    return code;
}
