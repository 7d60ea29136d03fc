#include "collectord/cli/probe.h"

#include <errno.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collectord/base/memory.h"
#include "collectord/cli/change.h"
#include "collectord/cli/check_lines.h"
#include "collectord/cli/installation.h"
#include "collectord/cli/service.h"
#include "collectord/store/folders.h"
#include "shm/base/clock.h"

#define PROBE_THREADS 2

static bool crash(const char *job) {
    auto_free char *path = installed_path("afterlog-probe");
    posix_spawn_file_actions_t quiet;
    posix_spawn_file_actions_init(&quiet);
    posix_spawn_file_actions_addopen(&quiet, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    /* The probe gets its own job, or it would count as a failure of the job that we run in. */
    setenv("AFTERLOG_JOB", job, true);
    signal(SIGCHLD, SIG_DFL);
    pid_t pid;
    int error = posix_spawn(&pid, path, &quiet, NULL, (char *[]){path, NULL}, environ);
    posix_spawn_file_actions_destroy(&quiet);
    if (error)
        return check_failed("probe", "install afterlog again", "cannot run %s: %s", path,
                            strerror(error));
    int status = 0;
    waitpid(pid, &status, 0);
    return (WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV) ||
           check_failed("probe", "run it by hand to see why", "%s ended without crashing", path);
}

static bool has_frame(const struct stack_thread *thread, const char *function) {
    for (size_t i = 0; i < thread->frame_count; i++)
        if (strcmp(thread->frames[i]->function, function) == 0)
            return true;
    return false;
}

static bool judge(const struct incident *incident, int64_t took_ns) {
    auto_free char *problem = NULL;
    auto_stacks struct stacks *stacks = incident_read_stacks(incident, &problem);
    const struct summary *summary = incident->summary;
    const char *note = summary->note_count ? summary->notes[0]
                       : problem           ? problem
                                           : "no cause was noted";
    if (!summary->records)
        return check_failed("probe",
                            "unset AFTERLOG_LEVEL; check `ulimit -f` and " SEGMENT_DIRECTORY,
                            "its crash was saved without its record");
    if (!stacks || !stacks->thread_count)
        return check_failed("probe", "unset AFTERLOG_SIGNALS",
                            "its crash was saved without a stack");
    if (!has_frame(&stacks->threads[0], "probe_crash"))
        return check_failed(
            "probe", "the collector must be able to read afterlog-probe, unstripped, as your user",
            "its stack has no names: %s", note);
    if (stacks->thread_count < PROBE_THREADS || !has_frame(&stacks->threads[1], "probe_wait"))
        return check_failed("probe",
                            "let the collector use ptrace (seccomp, SELinux, Yama, its pid "
                            "namespace), and leave crash_timeout above 1s",
                            "only the failing thread has a stack: %s", note);
    return found_well("probe",
                      "its crash was saved in %ld ms, with its record and both threads' stacks",
                      took_ns / NS_PER_MS);
}

/* The first name whose count has risen, or NULL. */
static const char *risen(const struct counts *before, const struct counts *after) {
    for (size_t i = 0; i < after->length; i++)
        if (after->items[i].value > counts_get(before, after->items[i].name))
            return after->items[i].name;
    return NULL;
}

static bool explain_absence(const struct status *before, const char *folder) {
    auto_status struct status after = {0};
    service_status(service_socket_path(), &after);
    const char *refusal = risen(&before->refused, &after.refused);
    if (refusal)
        return check_failed(
            "probe", "change that setting, or make room with `afterlog rm`; see `afterlog status`",
            "its crash was refused, for %s", refusal);
    if (!risen(&before->saved, &after.saved))
        return check_failed("probe", "see the collector's log: journalctl -u afterlog",
                            "the collector did not save its crash");
    if (access(folder, R_OK | X_OK) < 0)
        return check_failed("probe",
                            "read incidents on the node itself, or bind the store in; let users "
                            "through its parent folders",
                            "its crash was saved, but %s cannot be read from here: %s", folder,
                            strerror(errno));
    return check_failed("probe", "raise the [retention] limits",
                        "its crash was saved, but deleted at once");
}

bool probe_collector(const struct status *status) {
    auto_free char *job = string_printf("afterlog-doctor-%lx", random_id());
    auto_free char *store = unescape(status->store.dir);
    int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    if (!crash(job))
        return false;
    struct message answer;
    int result =
        service_ask(service_socket_path(), (struct message){.type = MESSAGE_SYNC}, &answer);
    int64_t took_ns = clock_ns(CLOCK_MONOTONIC) - start_ns;
    if (result < 0)
        return check_failed("probe", "see the collector's log: journalctl -u afterlog",
                            "the collector stopped answering: %s", service_error_text(result));
    if (answer.value < 0)
        return check_failed("probe", STORE_REMEDY, "the store %s cannot be written: %s", store,
                            store_error_text(answer.value));

    __attribute__((cleanup(catalog_done))) struct catalog catalog = {0};
    auto_free char *folder = store_user_folder(store, geteuid());
    catalog_add(&catalog, folder);
    catalog_select_by_text(&catalog, job, job);
    catalog_load(&catalog);
    for (struct incident *each = catalog.incidents; each < catalog.incidents + catalog.count;
         each++) {
        if (!each->summary || strcmp(each->summary->job, job) != 0)
            continue;
        bool is_well = judge(each, took_ns);
        change_incident(each, CHANGE_REMOVE);
        service_report_change();
        return is_well;
    }
    return explain_absence(status, folder);
}
