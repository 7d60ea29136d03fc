/*
 * Writes a job's verdict beside its output. It runs on every node, since any may be the one that
 * was lost. The first to make a claim there writes the verdict; the others leave it at that, unless
 * their incidents came too late for it.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/files.h"
#include "collectord/base/identity.h"
#include "collectord/base/subprocess.h"
#include "collectord/cli/job_choice.h"
#include "collectord/cli/output_file.h"
#include "collectord/cli/service.h"
#include "collectord/cli/slurm/allocation.h"
#include "collectord/cli/slurm/slurm.h"
#include "collectord/cli/verdict/verdict_report.h"
#include "collectord/model/format.h"
#include "collectord/store/folders.h"
#include "shm/base/clock.h"
#include "shm/job/launch.h"

/* For the other nodes' epilogs, and for an srun that is printing the verdict itself. */
#define FIRST_PAUSE_S 2
#define PAUSE_MAX_S 8
#define POLL_US 500000
/* Past the wait for other nodes. A claim that is older was left by a node that went down. */
#define WORK_MAX_S 300

struct epilog {
    const char *job;
    int64_t wait_ns;
    char *file;
    char *folder; /* of the nodes' archives */
    char *claim;
};

static void epilog_done(struct epilog *epilog) {
    free(epilog->file);
    free(epilog->folder);
    free(epilog->claim);
}

/* The newest, as a job that was requeued may have another output. */
static bool find_paths(struct epilog *epilog, const struct jobs *jobs) {
    for (size_t i = jobs->count; i-- > 0 && !epilog->file;) {
        const struct job *job = &jobs->items[i];
        /* Not through incident_load(), which may mask a part of the path as a secret. */
        auto_free char *path =
            concat(job->incidents[job->count - 1].incident->path, "/" SUMMARY_FILE, NULL);
        auto_free char *problem = NULL;
        auto_summary struct summary *summary = summary_read_at(AT_FDCWD, path, &problem);
        if (summary && summary->launch && *summary->launch->verdict_file == '/')
            epilog->file = unescape(summary->launch->verdict_file);
    }
    const char *name = epilog->file ? path_base(epilog->file) : "";
    if (!starts_with(name, "afterlog-") || !strchr(name, '.'))
        return false;
    epilog->folder = xstrndup(epilog->file, (size_t)(strrchr(name, '.') - epilog->file));
    epilog->claim = string_printf("%.*s.%s.claim", (int)(name - epilog->file), epilog->file, name);
    return true;
}

static bool exists_within(const char *path, int64_t span_ns) {
    for (int64_t until_ns = clock_ns(CLOCK_MONOTONIC) + span_ns; access(path, F_OK) < 0;
         usleep(POLL_US))
        if (clock_ns(CLOCK_MONOTONIC) > until_ns)
            return false;
    return true;
}

/* Returns false if this node has nothing to add to a verdict. */
static bool contribute(struct epilog *epilog) {
    struct message answer;
    struct collector_info service;
    if (collector_info_read(service_socket_path(), &service) < 0)
        return false;
    service_ask(service_socket_path(), (struct message){.type = MESSAGE_SYNC}, &answer);
    auto_free char *own = store_user_folder(service.store, geteuid());
    if (access(own, F_OK) < 0)
        return false;
    __attribute__((cleanup(jobs_done))) struct jobs jobs = {0};
    allocation_read(&jobs, &(struct stores){.paths = {own}, .count = 1}, epilog->job);
    if (!find_paths(epilog, &jobs))
        return false;
    bool has_failure = jobs_find_unreported(&jobs);
    if (stores_are_shared())
        return has_failure || access(epilog->file, F_OK) == 0;
    /* A healthy job's monitor is terminated too, so such ends count only if another node's do. */
    if (!has_failure && !exists_within(epilog->folder, epilog->wait_ns))
        return false;
    allocation_export(&jobs, epilog->folder);
    return true;
}

struct rendering {
    const struct verdict *verdict;
    const struct jobs *jobs;
    const char *store;
};

static bool print(FILE *out, const void *context) {
    const struct rendering *rendering = context;
    verdict_print(out, rendering->verdict, rendering->jobs,
                  &(struct report_options){.is_for_job_log = true, .store = rendering->store});
    return true;
}

/* Returns false if it is worth waiting for more nodes. */
static bool try_to_write(const struct epilog *epilog, bool is_last_try) {
    struct timespec times[2];
    clock_gettime(CLOCK_REALTIME, &times[0]);
    times[1] = times[0];
    struct stores stores = {.adds_defaults = true};
    bool has_archives = access(epilog->folder, F_OK) == 0 && stores_add(&stores, epilog->folder);
    __attribute__((cleanup(jobs_done))) struct jobs jobs = {0};
    allocation_read(&jobs, &stores, epilog->job);
    const struct job *job = jobs_find_unreported(&jobs);
    if (!job || job->size > JOB_SIZE_MAX)
        return true;
    struct loader loader = loader_of(&stores);
    jobs_load_ranks(&jobs, job, &loader);
    __attribute__((cleanup(verdict_done))) struct verdict verdict;
    verdict_judge(&verdict, job);
    if (verdict_is_imposed_end(&verdict) && !jobs_have_failed_script(&jobs))
        return is_last_try;
    if (job_count_unknown(job, MOMENT_END) && verdict.finding.confidence != CONFIDENCE_CERTAIN &&
        !is_last_try)
        return false;
    /* The file is dated when the reading began, so that another node can tell if it was late. */
    if (output_file_write(
            epilog->file, print,
            &(struct rendering){&verdict, &jobs, has_archives ? epilog->folder : NULL}))
        utimensat(AT_FDCWD, epilog->file, times, AT_SYMLINK_NOFOLLOW);
    return true;
}

static int64_t modified_ns(const char *path) {
    struct stat status;
    return stat(path, &status) < 0 ? 0 : timespec_ns(status.st_mtim);
}

/* mkdir is atomic on every shared file system, which locks are not. */
static bool claim(const struct epilog *epilog) {
    int64_t ready_ns = clock_ns(CLOCK_REALTIME);
    while (mkdir(epilog->claim, 0700) < 0) {
        if (errno != EEXIST) {
            complain("cannot write %s: %s", epilog->file, strerror(errno));
            return false;
        }
        int64_t since_ns;
        while ((since_ns = modified_ns(epilog->claim)) &&
               clock_ns(CLOCK_REALTIME) - since_ns < epilog->wait_ns + WORK_MAX_S * NS_PER_SECOND)
            usleep(POLL_US);
        int64_t read_ns = modified_ns(epilog->file);
        if (since_ns ? rmdir(epilog->claim) < 0 : !read_ns || read_ns > ready_ns)
            return false;
    }
    return true;
}

static void work(struct epilog *epilog) {
    if (!contribute(epilog) || !claim(epilog))
        return;
    int64_t until_ns = clock_ns(CLOCK_MONOTONIC) + epilog->wait_ns;
    for (unsigned pause = FIRST_PAUSE_S;; pause = pause < PAUSE_MAX_S ? 2 * pause : pause) {
        sleep(pause);
        if (try_to_write(epilog, clock_ns(CLOCK_MONOTONIC) >= until_ns))
            break;
    }
    rmdir(epilog->claim);
}

int slurm_epilog(uint64_t wait_ms) {
    __attribute__((cleanup(epilog_done))) struct epilog epilog = {
        .job = variable("SLURM_JOB_ID"), .wait_ns = (int64_t)wait_ms * NS_PER_MS};
    struct identity user;
    if (!epilog.job || !slurm_job_user(&user)) {
        complain("expected SLURM_JOB_ID, SLURM_JOB_UID and SLURM_JOB_GID, as in Slurm's Epilog");
        return EXIT_SUCCESS;
    }
    /* Slurm kills the epilog's process group once that has ended, so we leave it first. */
    int left[2];
    if (pipe2(left, O_CLOEXEC) < 0)
        return EXIT_SUCCESS;
    if (fork() != 0) {
        close(left[1]);
        return (int)read(left[0], &(char){0}, 1) > 0;
    }
    setsid();
    int nothing = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
    close_all_but(NULL, 0);
    diagnostics_use_syslog();
    alarm((unsigned)(3 * (wait_ms / 1000 + WORK_MAX_S)));
    if (chdir("/") == 0 && slurm_become(user))
        work(&epilog);
    return EXIT_SUCCESS;
}
