/* Prints one verdict for all of a step's nodes, on srun's stderr. */
#include "collectord/analysis/verdict.h"
#include "collectord/base/diagnostics.h"
#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/cli/run/run_report.h"
#include "collectord/cli/slurm/slurm.h"
#include "shm/job/slurm.h"

static bool has_step_failed;

/* mpirun starts these through srun. Its job is more than that step, and it drops srun's stderr. */
static bool is_daemon_of_mpirun(const char *program) {
    static const char *const daemons[] = {"orted", "prted", "hydra_pmi_proxy",
                                          "hydra_bstrap_proxy"};
    for (size_t i = 0; program && i < ARRAY_SIZE(daemons); i++)
        if (strcmp(path_base(program), daemons[i]) == 0)
            return true;
    return false;
}

static bool is_stderr_dropped(void) {
    struct stat ours;
    struct stat nothing;
    return fstat(STDERR_FILENO, &ours) == 0 && stat("/dev/null", &nothing) == 0 &&
           is_same_file(&ours, &nothing);
}

static bool has_failure(const struct failure *failure) {
    const struct incident_facts *cause = failure->cause;
    if (!failure->job)
        return cause && !cause->is_helper && facts_is_end(cause) &&
               cause->reason != REASON_TERMINATED && cause->reason != REASON_KILLED;
    __attribute__((cleanup(verdict_done))) struct verdict verdict;
    verdict_judge(&verdict, failure->job);
    return verdict.finding.suspects.count ||
           (job_has_failure(failure->job) && !verdict_is_imposed_end(&verdict));
}

static bool may_print(const struct failure *failure, bool is_whole) {
    /* A script may end its own steps. Whether it has failed is known only to the job's epilog. */
    bool is_in_script = run_is_slurms(variable("AFTERLOG_RUN"));
    if ((is_in_script || !has_step_failed) && !has_failure(failure))
        return false;
    auto_free char *file = slurm_verdict_file(NULL);
    struct stat status;
    /* An older file is that of an earlier try of the job. */
    bool is_written = failure->cause && stat(file, &status) == 0 &&
                      status.st_mtime >= failure->cause->started_ns / NS_PER_SECOND;
    if (is_written)
        inform("the verdict is in %s", file);
    else if (!is_whole)
        inform("the nodes' incidents are judged when the job has ended; a verdict goes to %s",
               file);
    return is_whole && !is_written;
}

int slurm_srun_epilog(bool has_failed, const char *program) {
    const char *outer_run = variable("AFTERLOG_RUN");
    if (is_daemon_of_mpirun(program) || is_stderr_dropped() ||
        (outer_run && !run_is_slurms(outer_run) && !variable("AFTERLOG_SOCKET")))
        return EXIT_SUCCESS;
    has_step_failed = has_failed;
    auto_free char *token = slurm_run_token();
    run_report_print(&(struct run_report){
        .token = token, .place = &(struct placement){.rank = -1}, .may_print = may_print});
    return EXIT_SUCCESS;
}
