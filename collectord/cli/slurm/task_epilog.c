/* Waits for a node's incidents, and stores Slurm's word on the failed tasks that left none, as a
 * static program or a failed exec does. Else their node would seem lost. */
#include <signal.h>
#include <sys/wait.h>

#include "collectord/base/files.h"
#include "collectord/base/identity.h"
#include "collectord/cli/job_choice.h"
#include "collectord/cli/service.h"
#include "collectord/cli/slurm/allocation.h"
#include "collectord/cli/slurm/slurm.h"
#include "collectord/model/process_summary.h"
#include "collectord/store/folders.h"
#include "collectord/store/writer.h"
#include "shm/job/launch.h"
#include "shm/job/slurm.h"

#define TIMEOUT_S 10

struct task {
    int32_t rank;
    pid_t pid;
    int status;
    int64_t started_ns;
    int64_t ended_ns;
};

/* "RANK:PID:STATUS:STARTED:ENDED". */
static bool parse_task(char *text, struct task *task) {
    int64_t fields[5];
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        fields[i] = strtoll(strsep(&text, ":") ?: "-1", NULL, 10);
    *task =
        (struct task){(int32_t)fields[0], (pid_t)fields[1], (int)fields[2], fields[3], fields[4]};
    return task->rank >= 0 && task->ended_ns > 0;
}

static bool has_incident(const struct jobs *jobs, const struct task *task, const char *run) {
    for (size_t i = 0; i < jobs->facts_count; i++) {
        const struct incident_facts *each = &jobs->incidents[i];
        if (each->time_ns >= task->started_ns && facts_is_at(each, MOMENT_END) &&
            (each->pid == task->pid || (each->rank == task->rank && strcmp(each->run, run) == 0)))
            return true;
    }
    return false;
}

static struct summary *summary_of_task(const struct task *task, const char *run,
                                       const char *program) {
    static struct segment_header header;
    struct placement place;
    placement_read(&place);
    header = (struct segment_header){.pid = task->pid, .rank = task->rank, .launch = place.launch};
    header.started.realtime_ns = task->started_ns;
    header.launch.local_rank = -1;
    copy_string(header.job, sizeof header.job, place.job);
    copy_string(header.run, sizeof header.run, run);
    copy_string(header.executable, sizeof header.executable, program);
    copy_string(header.command, sizeof header.command, program);
    struct summary *summary = summary_of_process(&header, task->pid, false);
    char id[INCIDENT_ID_SIZE];
    incident_id(id, random_id(), 0);
    summary->id = stored_text(id);
    summary->time_ns = task->ended_ns;
    summary->signal = WIFSIGNALED(task->status) ? WTERMSIG(task->status) : 0;
    summary->exit_code = optional_if(!summary->signal, WEXITSTATUS(task->status));
    summary->reason = !summary->signal                   ? REASON_EXIT
                      : signal_is_crash(summary->signal) ? REASON_CRASH
                      : summary->signal == SIGKILL       ? REASON_KILLED
                                                         : REASON_TERMINATED;
    auto_free char *file = slurm_verdict_file(NULL);
    if (summary->launch) {
        summary->launch->verdict_file = stored_text(file);
        summary->launch->nodes = stored_text(variable(STEP_NODES_VARIABLE));
        summary->launch->node = stored_text(variable(NODE_VARIABLE));
    }
    summary_note(summary, "only its status is known, from Slurm: it could not be started, or was "
                          "not recorded, as a static program is not");
    return summary;
}

static void store_missing(const char *store, const char *program, char **tasks) {
    const char *inherited = variable("AFTERLOG_RUN");
    auto_free char *run =
        inherited && !run_is_slurms(inherited) ? xstrdup(inherited) : slurm_run_token();
    auto_free char *own = store_user_folder(store, geteuid());
    auto_close int folder = store_open_own_folder(store);
    if (folder < 0)
        return;
    __attribute__((cleanup(jobs_done))) struct jobs jobs = {0};
    allocation_read(&jobs, &(struct stores){.paths = {own}, .count = 1},
                    variable("SLURM_JOB_ID") ?: "");
    size_t count = 0;
    for (struct task task; *tasks; tasks++)
        /* Ctrl-C and a closed pipe are no incidents. */
        if (parse_task(*tasks, &task) && task.status != SIGINT && task.status != SIGPIPE &&
            !has_incident(&jobs, &task, run))
            count += store_write_summary(folder, summary_of_task(&task, run, program)) == 0;
    if (count)
        service_report_change();
}

int slurm_task_epilog(char **arguments) {
    alarm(TIMEOUT_S);
    struct collector_info service;
    if (collector_info_read(service_socket_path(), &service) < 0)
        return EXIT_SUCCESS;
    struct identity user;
    if (geteuid() == 0 && slurm_job_user(&user)) {
        store_make_user_folder(service.store, user.uid, user.gid);
        if (!slurm_become(user))
            return EXIT_SUCCESS;
    }
    struct message answer = {0};
    if (service_ask(service_socket_path(), (struct message){.type = MESSAGE_SYNC}, &answer) == 0 &&
        answer.value == 0 && arguments[0] && arguments[1])
        store_missing(service.store, arguments[0], arguments + 1);
    return EXIT_SUCCESS;
}
