#include "collectord/daemon/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "collectord/capture/capture.h"
#include "collectord/capture/summary.h"

#ifndef SYS_close_range
#define SYS_close_range 436
#endif

/* The outcome travels as the exit code, clear of those that libraries exit with. */
#define EXIT_FLAGS_BASE 96
#define EXIT_SAVED 1
#define EXIT_REFUSED 2
#define EXIT_MORE 4
#define EXIT_ERRNO_BASE 112

#define MEMORY_MAX ((rlim_t)16 << 30)

struct worker {
    const struct work *work;
    struct mapped_segment segment;
    pid_t folder_maker;
    struct outcome outcome;
};

struct found_evidence {
    struct chunk_view chunk;
    struct evidence evidence;
};

/* Returns a descriptor or a negative errno. It may block for as long as the store does. */
static int open_folder(struct worker *worker) {
    if (worker->folder_maker > 0)
        waitpid(worker->folder_maker, NULL, 0);
    worker->folder_maker = 0;
    return store_open_own_folder(worker->work->config->dir);
}

static int store(struct worker *worker, struct capture_request *request) {
    const struct work *work = worker->work;
    request->segment = &worker->segment;
    request->pid = work->pid;
    request->death = work->death;
    request->symbolize_timeout_ms = work->config->symbolize_timeout_ms;
    request->environment_list = work->config->environment;

    /* The store comes last, so that a process never waits on it. */
    struct incident_files files = {0};
    int result = capture_incident(request, &files);
    auto_close int folder = result < 0 ? result : open_folder(worker);
    bool is_new = folder >= 0 && !store_has(folder, request->id);
    result = is_new ? store_write(folder, request->id, &files) : folder < 0 ? folder : 0;
    worker->outcome.saved = is_new && result == 0;
    if (worker->outcome.saved && work->logs_saves)
        complain("saved incident %s: %s, pid %lld, uid %u", request->id, request->cause.reason,
                 member_integer(files.summary, "pid"), geteuid());
    incident_files_done(&files);
    return result == -ENODATA ? 0 : result;
}

static bool save(struct worker *worker, struct capture_request request, bool is_ending) {
    if (is_ending ? worker->work->saves_endings : worker->work->saves_others) {
        worker->outcome.error = store(worker, &request);
    } else {
        worker->outcome.refused = true;
        mapped_segment_count_dropped(&worker->segment);
    }
    return worker->outcome.error == 0;
}

static bool is_unsaved(const struct evidence *evidence) {
    return evidence->state == EVIDENCE_HELD || evidence->state == EVIDENCE_PENDING;
}

/* A thread that waits comes first, then the oldest. The end of the process counts as the newest. */
static uint64_t urgency_rank(const struct evidence *evidence) {
    return (uint64_t)(evidence->state != EVIDENCE_HELD) << 32 | (uint32_t)(evidence->sequence - 1);
}

/* Sets outcome.more if there is other evidence besides. */
static bool claim_evidence(struct worker *worker, struct found_evidence *best) {
    bool found = false;
    struct found_evidence each = {0};
    while (segment_reader_next(&worker->segment.reader, &each.chunk)) {
        if (each.chunk.kind != CHUNK_EVIDENCE ||
            !mapped_segment_lock(&worker->segment, each.chunk.offset, false))
            continue;
        evidence_read(&each.chunk, &each.evidence);
        size_t unclaimed = each.chunk.offset;
        if (is_unsaved(&each.evidence)) {
            worker->outcome.more = found;
            if (!found || urgency_rank(&each.evidence) < urgency_rank(&best->evidence)) {
                unclaimed = found ? best->chunk.offset : 0;
                *best = each;
            }
            found = true;
        }
        if (unclaimed)
            mapped_segment_unlock(&worker->segment, unclaimed);
    }
    return found;
}

static void save_evidence(struct worker *worker, const struct found_evidence *found) {
    char id[INCIDENT_ID_SIZE];
    incident_id(id, worker->segment.id, found->evidence.sequence);
    bool is_ending = found->evidence.sequence == 0;
    bool done = save(worker,
                     (struct capture_request){.id = id,
                                              .cause = cause_of_evidence(&found->evidence),
                                              .chunk = &found->chunk,
                                              .evidence = &found->evidence},
                     is_ending);
    mapped_segment_move_evidence(&worker->segment, found->chunk.offset, EVIDENCE_HELD,
                                 EVIDENCE_PENDING);
    if (done)
        mapped_segment_move_evidence(&worker->segment, found->chunk.offset, EVIDENCE_PENDING,
                                     is_ending ? EVIDENCE_SAVED : EVIDENCE_FREE);
}

/* Sets it to the slot for the end of the process, which is the first. */
static bool find_final_evidence(const struct worker *worker, struct found_evidence *final) {
    final->chunk = (struct chunk_view){0};
    while (segment_reader_next(&worker->segment.reader, &final->chunk))
        if (final->chunk.kind == CHUNK_EVIDENCE) {
            evidence_read(&final->chunk, &final->evidence);
            return final->evidence.sequence == 0;
        }
    return false;
}

static bool save_death(struct worker *worker) {
    struct found_evidence final;
    enum evidence_state state =
        find_final_evidence(worker, &final) ? final.evidence.state : EVIDENCE_FREE;
    struct cause cause = cause_of_death(worker->work->death, &worker->segment.reader.header,
                                        state == EVIDENCE_PROVISIONAL ? &final.evidence : NULL);
    if (state == EVIDENCE_SAVED || !cause.reason)
        return true;
    char id[INCIDENT_ID_SIZE];
    incident_id(id, worker->segment.id, 0);
    return save(worker,
                (struct capture_request){.id = id,
                                         .cause = cause,
                                         .chunk = cause.uses_evidence ? &final.chunk : NULL,
                                         .evidence = cause.uses_evidence ? &final.evidence : NULL},
                true);
}

/* Errors went on being counted after the last incident that they saved. */
static void store_final_error_counts(struct worker *worker) {
    const struct segment_header *header = &worker->segment.reader.header;
    json_auto_t *repeated = summary_repeated_errors(header);
    if (!json_array_size(repeated) || !worker->work->may_store)
        return;
    char id[INCIDENT_ID_SIZE];
    incident_id(id, worker->segment.id, header->last_error_sequence);
    auto_close int folder = open_folder(worker);
    store_amend(folder, id, "repeated_errors", repeated);
}

static void remove_segment(const struct segment_file *segment) {
    auto_free char *path = concat(SEGMENT_DIRECTORY "/", segment->name, NULL);
    struct stat named;
    struct stat ours;
    if (lstat(path, &named) == 0 && fstat(segment->fd, &ours) == 0 && named.st_ino == ours.st_ino &&
        named.st_dev == ours.st_dev)
        unlink(path);
}

static void do_work(struct worker *worker) {
    const struct work *work = worker->work;
    struct found_evidence found;
    if (work->dump_id) {
        save(worker,
             (struct capture_request){.id = work->dump_id,
                                      .cause = {.reason = "request", .exit_code = -1}},
             false);
    } else if (claim_evidence(worker, &found)) {
        save_evidence(worker, &found);
        worker->outcome.more |= work->death != NULL;
    } else if (work->death && save_death(worker)) {
        store_final_error_counts(worker);
        remove_segment(work->segment);
    }
}

/* Leaves the segment as descriptor 3, and none of any other client. */
static int close_all_but(int fd) {
    const int kept = STDERR_FILENO + 1;
    dup2(fd, kept);
    if (syscall(SYS_close_range, kept + 1, ~0U, 0) == 0)
        return kept;
    auto_closedir DIR *listing = listing_open(AT_FDCWD, "/proc/self/fd");
    for (const char *name; (name = listing_next(listing));) {
        int other = (int)strtol(name, NULL, 10);
        if (other > kept && other != dirfd(listing))
            close(other);
    }
    return listing ? kept : -1;
}

static void limit_memory(void) {
#if !defined(AFTERLOG_SANITIZE)
    setrlimit(RLIMIT_DATA, &(struct rlimit){MEMORY_MAX, MEMORY_MAX});
#endif
    /* When the node runs short, a worker goes before any job does. */
    auto_fclose FILE *score = fopen("/proc/self/oom_score_adj", "we");
    if (score)
        fputs("1000", score);
}

/* The one step that needs root gets its own process, as it may block. Returns 0 if none is needed.
 */
static pid_t start_folder_maker(const struct work *work) {
    if (!work->may_store || work->identity->uid == geteuid())
        return 0;
    pid_t maker = fork();
    if (maker != 0)
        return maker;
    close(work->segment->fd);
    store_make_user_folder(work->config->dir, work->identity->uid, work->identity->gid);
    _exit(EXIT_SUCCESS);
}

static struct outcome run(struct work work, pid_t collector) {
    struct segment_file file = *work.segment;
    file.fd = close_all_but(file.fd);
    work.segment = &file;
    limit_memory();
    pid_t folder_maker = start_folder_maker(&work);
    int result = identity_assume(work.identity);
    /* A later collector takes the work over, and must not find us still at it. */
    prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
    if (result < 0 || getppid() != collector)
        return (struct outcome){.error = result < 0 ? result : -ESRCH};

    static struct worker worker;
    worker = (struct worker){
        .work = &work,
        .folder_maker = folder_maker,
        .segment = {.fd = file.fd, .id = file.id, .size_max = work.config->max_segment_size}};
    /* `afterlog recover` and a collector may both have found a dead process. */
    if (work.death)
        mapped_segment_lock(&worker.segment, SEGMENT_LOCK_TRACER, true);
    result = mapped_segment_map(&worker.segment);
    if (result == -EPROTONOSUPPORT) {
        complain(
            "pid %d uses a newer libafterlog than this collector can read; upgrade the collector",
            work.pid);
        return (struct outcome){.refused = true};
    }
    if (result < 0)
        return (struct outcome){.error = result};
    struct death death;
    if (work.death) {
        death = death_recall(work.death, &worker.segment.reader.header);
        work.death = &death;
    }
    do_work(&worker);
    return worker.outcome;
}

pid_t worker_start(const struct work *work) {
    pid_t collector = getpid();
    pid_t child = fork();
    if (child != 0)
        return child < 0 ? -errno : child;
    struct outcome outcome = run(*work, collector);
    if (outcome.error)
        _exit((int)min_size((size_t)(EXIT_ERRNO_BASE - outcome.error), UINT8_MAX));
    _exit(EXIT_FLAGS_BASE + outcome.saved * EXIT_SAVED + outcome.refused * EXIT_REFUSED +
          outcome.more * EXIT_MORE);
}

struct outcome worker_outcome(bool exited, int exit_code) {
    if (!exited || exit_code < EXIT_FLAGS_BASE)
        return (struct outcome){.crashed = true};
    if (exit_code >= EXIT_ERRNO_BASE)
        return (struct outcome){.error = EXIT_ERRNO_BASE - exit_code};
    int flags = exit_code - EXIT_FLAGS_BASE;
    return (struct outcome){
        .saved = flags & EXIT_SAVED, .refused = flags & EXIT_REFUSED, .more = flags & EXIT_MORE};
}
