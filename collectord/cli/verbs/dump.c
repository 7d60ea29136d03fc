#include <errno.h>
#include <fcntl.h>
#include <signal.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/cli/job_choice.h"
#include "collectord/cli/service.h"
#include "collectord/cli/stores.h"
#include "collectord/cli/values.h"
#include "collectord/cli/verbs.h"
#include "collectord/cli/verbs/dump_job.h"

static const char help[] =
    "Usage: afterlog dump PID\n"
    "       afterlog dump --job [JOB]\n"
    "\n"
    "Saves the records and stacks of a running process, and lets it go on. Prints the id of the\n"
    "incident once that is on disk. The process's own collector stores it.\n"
    "\n"
    "  -j, --job           save every rank of a job that is on this node, for `afterlog job`;\n"
    "                      without JOB, of your own that started last. Where it has none, as on\n"
    "                      a login node, this is --all-nodes\n"
    "  -a, --all-nodes     save a Slurm job on all its nodes, and print the verdict\n";

#define SOCKET_ASSIGNMENT "AFTERLOG_SOCKET="

/* A process under `afterlog run` has a collector of its own. The caller frees the path. */
static char *socket_of_process(pid_t pid) {
    auto_free char *path = string_printf("/proc/%d/environ", pid);
    auto_fclose FILE *environment = fopen(path, "re");
    auto_free char *entry = NULL;
    for (size_t size = 0; environment && getdelim(&entry, &size, '\0', environment) > 0;)
        if (starts_with(entry, SOCKET_ASSIGNMENT "/"))
            return xstrdup(entry + strlen(SOCKET_ASSIGNMENT));
    return xstrdup(DEFAULT_SOCKET_PATH);
}

static int dump(pid_t pid) {
    if (kill(pid, 0) < 0 && errno == ESRCH) {
        complain("there is no process %d", pid);
        return EXIT_FAILURE;
    }
    struct message question = {.type = MESSAGE_DUMP, .value = pid};
    struct message answer = {0};
    int result = service_ask(service_socket_path(), question, &answer);
    auto_free char *socket_path = socket_of_process(pid);
    if ((result < 0 || answer.value == -ESRCH) && strcmp(socket_path, service_socket_path()) != 0 &&
        service_ask(socket_path, question, &answer) == 0)
        result = 0;
    if (result < 0)
        complain("cannot dump process %d: no collector answers at %s: %s", pid,
                 service_socket_path(), strerror(-result));
    else if (answer.value < 0)
        complain("cannot dump process %d: %s", pid, dump_error_text(answer.value));
    else
        print_incident_id(&answer);
    return result < 0 || answer.value < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int verb_dump(int argc, char **argv) {
    static const struct option options[] = {{"job", optional_argument, NULL, 'j'},
                                            {"all-nodes", no_argument, NULL, 'a'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    struct job_choice job = {0};
    bool on_all_nodes = false;
    for (int option; (option = next_verb_option(argc, argv, ":jah", options, help, NULL));) {
        on_all_nodes |= option == 'a';
        job.is_of_job = true;
        job.name = option == 'j' ? optarg : job.name;
    }
    if (job.is_of_job)
        return job_choice_finish(&job, argv + optind) ? dump_job(job.name, on_all_nodes)
                                                      : EXIT_USAGE;
    pid_t pid;
    return expect_one_pid(argv + optind, &pid) ? dump(pid) : EXIT_USAGE;
}
