#include "libclient/adapters/preload/destination.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "libclient/adapters/lookup.h"
#include "libclient/adapters/preload/capture.h"
#include "libclient/adapters/preload/preload.h"
#include "libclient/adapters/preload/role.h"
#include "libclient/core/guard.h"
#include "libclient/core/process.h"
#include "shm/job/job_output.h"
#include "shm/job/launch.h"

/* POSIX leaves 0 to 9 to scripts. bash keeps its script or terminal in 255. */
#define SHELL_FD_FIRST 10
#define SHELL_FD_END 255

/* Descriptors 1 and 2 at some moment. */
struct outputs {
    struct file_id out;
    struct file_id err;
    uint8_t verdict; /* on `out`, once a line has needed it */
};

uint8_t destinations[3];

static uint64_t job_files[2];
static struct outputs at_start;
static struct outputs moved; /* for good, as by a shell's `exec >log 2>&1` */
static pid_t started_pid;
static bool is_principal;
static bool is_trusted;
static unsigned change_count;

static bool is_jobs(struct file_id file) {
    return file.hash == job_files[0] || file.hash == job_files[1];
}

static bool is_among(const struct outputs *outputs, struct file_id file) {
    return file.hash == outputs->out.hash || file.hash == outputs->err.hash;
}

/* A rank's wrapper script often gives each rank's stdout a file. */
static bool uses_mpi(void) {
    return lookup_first("PMPI_Init");
}

/* Stdout is a log if stderr went with it, and data if it went alone to a file or back to a parent.
 */
static enum destination judge_stdout(const struct outputs *outputs) {
    if (outputs->out.hash == outputs->err.hash)
        return DESTINATION_LOG;
    bool has_error_log = S_ISREG(outputs->err.type) && !is_jobs(outputs->err);
    bool is_data = S_ISREG(outputs->out.type)
                       ? !has_error_log
                       : S_ISFIFO(outputs->out.type) && pipe_is_captured(outputs->out.hash);
    return is_data && !uses_mpi() ? DESTINATION_DATA : DESTINATION_LOG;
}

static enum destination judge(struct outputs *outputs, struct file_id file) {
    if (file.hash == outputs->err.hash)
        return DESTINATION_LOG;
    if (!load_relaxed(&outputs->verdict))
        store_relaxed(&outputs->verdict, judge_stdout(outputs));
    return load_relaxed(&outputs->verdict);
}

/* While a shell redirects a builtin, function or block, it keeps the old file in a hidden
 * descriptor. */
static bool has_saved_other_than(struct file_id file) {
    for (int fd = SHELL_FD_FIRST; fd < SHELL_FD_END; fd++)
        if (fcntl(fd, F_GETFD) == FD_CLOEXEC && (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY &&
            file_id_of(fd).hash != file.hash)
            return true;
    return false;
}

static bool is_no_shell(void) {
    return load_relaxed(&is_trusted) || load_relaxed(&preload_has_threads);
}

/* False if the redirection ends with a builtin, or with this subshell. */
static bool adopt(struct file_id file) {
    if (is_among(&moved, file))
        return true;
    if (getpid() != started_pid || has_saved_other_than(file))
        return false;
    moved = (struct outputs){file_id_of(STDOUT_FILENO), file_id_of(STDERR_FILENO), 0};
    return true;
}

static enum destination classify(struct file_id file) {
    if (is_jobs(file))
        return DESTINATION_JOB;
    if (is_among(&at_start, file))
        return is_principal ? DESTINATION_LOG : judge(&at_start, file);
    if (is_no_shell())
        return DESTINATION_LOG;
    return adopt(file) ? judge(&moved, file) : DESTINATION_DATA;
}

enum destination destination_find(int fd) {
    struct guard guard;
    guard_begin(&guard);
    /* Pairs with the release in destination_forget(): fstat() sees each change that is counted. */
    unsigned changes = load_acquire(&change_count);
    struct file_id file = file_id_of(fd);
    enum destination found = file.hash ? classify(file) : DESTINATION_DATA;
    /* Any open() may take a closed descriptor, and a child of vfork has descriptors of its own. */
    if (file.hash && process_is_known()) {
        __atomic_store_n(&destinations[fd], found, __ATOMIC_SEQ_CST);
        if (__atomic_load_n(&change_count, __ATOMIC_SEQ_CST) != changes)
            store_relaxed(&destinations[fd], DESTINATION_UNKNOWN);
    }
    guard_end(&guard);
    return found;
}

void destination_forget(void) {
    /* In this order, either destination_find() sees the count, or its answer is erased here. */
    __atomic_add_fetch(&change_count, 1, __ATOMIC_SEQ_CST);
    __atomic_store_n(&destinations[STDOUT_FILENO], DESTINATION_UNKNOWN, __ATOMIC_SEQ_CST);
    __atomic_store_n(&destinations[STDERR_FILENO], DESTINATION_UNKNOWN, __ATOMIC_SEQ_CST);
}

void destination_trust_program(void) {
    store_relaxed(&is_trusted, true);
    destination_forget();
}

/* A subshell could no longer tell that its parent's redirection was for good. */
static void adopt_before_fork(void) {
    static unsigned changes_seen;
    if (is_no_shell() || changes_seen == load_relaxed(&change_count))
        return;
    changes_seen = load_relaxed(&change_count);
    struct guard guard;
    guard_begin(&guard);
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        struct file_id file = file_id_of(fd);
        if (file.hash && !is_jobs(file) && !is_among(&at_start, file))
            adopt(file);
    }
    guard_end(&guard);
}

static uint64_t field_of(const char *told, size_t index) {
    return strtoull(told + index * JOB_OUTPUT_FIELD_SIZE, NULL, 16);
}

static void read_job_files(const char *told) {
    job_files[0] = field_of(told, 1);
    job_files[1] = field_of(told, 2);
}

/* A launcher gives each rank outputs of its own, which then count as the job's. */
static void join_job(char *told) {
    read_job_files(told);
    if (is_jobs(at_start.out) && is_jobs(at_start.err))
        return;
    bool is_rank = role_is_rank();
    is_principal = is_rank || role_is_command();
    /* A rank that has called exec may have redirected them since. */
    if (is_rank && field_of(told, 0) != (uint64_t)started_pid) {
        /* In place, since a shell reads the environment that main() gets. */
        job_output_format(told, started_pid);
        read_job_files(told);
    }
}

void destination_start(void) {
    started_pid = getpid();
    at_start = (struct outputs){file_id_of(STDOUT_FILENO), file_id_of(STDERR_FILENO), 0};
    /* Outside `afterlog run` there is no job to compare with. */
    job_files[0] = at_start.out.hash;
    job_files[1] = at_start.err.hash;
    char *told = (char *)variable(JOB_OUTPUT_VARIABLE);
    if (told && strlen(told) == JOB_OUTPUT_LENGTH)
        join_job(told);
    pthread_atfork(adopt_before_fork, NULL, NULL);
}
