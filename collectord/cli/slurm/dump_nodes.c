/* `afterlog dump --job` from outside the job: a step of its own dumps each node. */
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/files.h"
#include "collectord/base/string_index.h"
#include "collectord/cli/job_choice.h"
#include "collectord/cli/slurm/allocation.h"
#include "collectord/cli/slurm/slurm.h"
#include "collectord/cli/verbs/dump_job.h"
#include "collectord/cli/verdict/verdict_report.h"
#include "shm/job/launch.h"

/* srun would wait for a node that does not answer until Slurm gives the node up. */
#define SRUN_SECONDS "90"

/* What the command prints, or NULL if it cannot be run. The caller frees it. */
static char *output_of(const char *const *command, bool keeps_stderr) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return NULL;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!keeps_stderr)
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t pid;
    int error = posix_spawnp(&pid, command[0], &actions, NULL, (char **)command, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    auto_fclose FILE *stream = fdopen(ends[0], "r");
    char *text = NULL;
    if (error)
        return NULL;
    if (getdelim(&text, &(size_t){0}, '\0', stream) < 0) {
        free(text);
        text = xstrdup("");
    }
    waitpid(pid, NULL, 0);
    return text;
}

/* Those of the shell's own allocation, and the user's defaults, would shape our step. */
static void forget_slurm_variables(void) {
    char **before = dupargv(environ);
    for (char **entry = before; *entry; entry++) {
        (*entry)[strcspn(*entry, "=")] = '\0';
        bool finds_cluster = starts_with(*entry, "SLURM_CONF") || strcmp(*entry, "SLURM_JWT") == 0;
        if (!finds_cluster && (starts_with(*entry, "SLURM_") || starts_with(*entry, "SRUN_") ||
                               starts_with(*entry, "SQUEUE_")))
            unsetenv(*entry);
    }
    freeargv(before);
}

/* A job, or one component of a heterogeneous one. */
struct running_job {
    char number[16]; /* also of a task of an array; of a component, its leader's */
    char group[16];  /* of a component, or "" */
    char node_count[16];
    char uid[16];
    char gid[16];
};

/* The newest of that name, with all its components. The caller frees them. */
static size_t find_running(const char *name, struct running_job **jobs) {
    auto_free char *choice = name ? string_printf("--jobs=%.*s", (int)strcspn(name, ".+"), name)
                                  : string_printf("--user=%u", geteuid());
    auto_free char *lines =
        output_of((const char *[]){"squeue", "--noheader", "--states=running", "--sort=-S,-i",
                                   "--format=%A %D %U %G %i", choice, NULL},
                  false);
    size_t count = 0;
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        struct running_job job = {0};
        char id[16];
        int fields = sscanf(line, "%15[0-9] %15[0-9] %15[0-9] %15[0-9] %15[0-9]+%15[0-9]",
                            job.number, job.node_count, job.uid, job.gid, id, job.group);
        if (*job.group)
            copy_string(job.number, sizeof job.number, id);
        if (fields >= 5 && (!count || strcmp(job.number, (*jobs)->number) == 0))
            *array_push(*jobs, count) = job;
    }
    return count;
}

/* Returns the ids that the nodes print, or NULL. The caller frees them. */
static char *dump_nodes(const struct running_job *job, const char *name, const char *folder) {
    auto_free char *self = realpath("/proc/self/exe", NULL);
    auto_free char *group = concat("--het-group=", job->group, NULL);
    /* clang-format off */
    return output_of((const char *[]){
        "timeout", "--foreground", "--kill-after=5", SRUN_SECONDS,
        "srun", "--jobid", job->number, "--nodes", job->node_count, "--ntasks", job->node_count,
        "--ntasks-per-node=1", "--cpus-per-task=1", "--overlap", "--mpi=none", "--no-kill",
        "--job-name=afterlog-dump", "--chdir=/", *job->group ? group : "--quiet",
        self, "slurm", "dump", name && strchr(name, '.') ? name : job->number, folder, NULL}, true);
    /* clang-format on */
}

/* Slurm lets only its owner add a step to a job. */
static bool act_as_owner(const struct running_job *job) {
    struct identity owner = {.uid = (uid_t)strtoul(job->uid, NULL, 10),
                             .gid = (gid_t)strtoul(job->gid, NULL, 10)};
    if (owner.uid == geteuid() || (geteuid() == 0 && slurm_become(owner)))
        return true;
    complain("job %s belongs to another user", job->number);
    return false;
}

int slurm_dump_node(const char *job, const char *folder) {
    dump_job_if_here(job);
    __attribute__((cleanup(jobs_done))) struct jobs jobs = {0};
    auto_free char *number = xstrndup(job, strcspn(job, "."));
    if (folder) {
        allocation_read(&jobs, &(struct stores){0}, number);
        allocation_export(&jobs, folder);
    }
    /* A task that failed could end the others. */
    return EXIT_SUCCESS;
}

/* An incident of the innermost job that was dumped just now, or NULL. The caller frees it. */
static char *pick_dumped(const struct stores *stores, char *ids) {
    __attribute__((cleanup(string_index_done))) struct string_index dumped = {0};
    for (char *id; (id = strsep(&ids, "\n"));)
        string_index_add(&dumped, id);
    __attribute__((cleanup(jobs_done))) struct jobs jobs = {0};
    struct catalog *catalog = &jobs.catalog;
    stores_list(stores, "", catalog);
    auto_free bool *is_kept = xcalloc(catalog->count + 1, sizeof *is_kept);
    for (size_t i = 0; i < catalog->count; i++)
        is_kept[i] = string_index_find(&dumped, catalog->incidents[i].id, NULL);
    catalog_keep(catalog, is_kept);
    struct loader loader = loader_of(stores);
    jobs_sort_out(&jobs, &loader);
    const struct job *job = jobs_find(&jobs, NULL);
    return job ? xstrdup(job->incidents->incident->id) : NULL;
}

static bool print_verdict(const struct stores *stores, const char *number, char *id) {
    __attribute__((cleanup(jobs_done))) struct jobs jobs = {0};
    allocation_read(&jobs, stores, number);
    const struct job *job = jobs_pick(&jobs, (char *[]){id, NULL});
    if (!job)
        return false;
    struct loader loader = loader_of(stores);
    jobs_load_ranks(&jobs, job, &loader);
    __attribute__((cleanup(verdict_done))) struct verdict verdict;
    verdict_judge(&verdict, job);
    verdict_print(stdout, &verdict, &jobs, &(struct report_options){.store = stores->paths[0]});
    return true;
}

int slurm_dump_job(const char *name) {
    auto_free struct running_job *jobs = NULL;
    forget_slurm_variables();
    size_t count = find_running(name, &jobs);
    if (!count)
        return -1;
    const struct running_job job = *jobs;
    if (!act_as_owner(&job))
        return EXIT_FAILURE;
    auto_free char *here = getcwd(NULL, 0);
    auto_free char *folder =
        stores_are_shared() ? NULL : concat(here ?: "", "/afterlog-", job.number, NULL);
    auto_free char *ids = xstrdup("");
    for (size_t i = 0; i < count; i++) {
        auto_free char *more = dump_nodes(&jobs[i], name, folder);
        ids = reconcat(ids, ids, more, NULL);
    }
    if (!*ids) {
        complain("no process of job %s was saved on its nodes", job.number);
        return EXIT_FAILURE;
    }
    struct stores stores = {.adds_defaults = true};
    if (folder && access(folder, F_OK) == 0)
        stores_add(&stores, folder);
    auto_free char *id = pick_dumped(&stores, ids);
    if (!id)
        complain("job %s was saved on its nodes, but neither their stores nor %s can be read here; "
                 "run this in a folder that the nodes share",
                 job.number, folder ?: "a copy");
    return id && print_verdict(&stores, job.number, id) ? EXIT_SUCCESS : EXIT_FAILURE;
}
