#include <unistd.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/memory.h"
#include "collectord/cli/slurm/slurm.h"
#include "collectord/cli/verbs.h"
#include "config/units.h"

static const char help[] =
    "Usage: afterlog slurm task-prolog [--mode on|off|gpu] [--output FILE] [PROGRAM]\n"
    "       afterlog slurm task-epilog [PROGRAM TASK...]\n"
    "       afterlog slurm srun-epilog [--failed] [PROGRAM]\n"
    "       afterlog slurm epilog [--wait DURATION]\n"
    "       afterlog slurm dump JOB [FOLDER]\n"
    "\n"
    "A site without afterlog's plugin calls the first four from its TaskProlog, TaskEpilog,\n"
    "SrunEpilog and Epilog. The last is one node's part of `afterlog dump --job`.\n"
    "\n"
    "      --mode MODE     record the task, or not, or trace its GPU too; the default is on\n"
    "      --output FILE   the batch script's output; else its verdict goes where it was "
    "submitted\n"
    "      --failed        the step is known to have failed\n"
    "      --wait DURATION how long a node may be late before it counts as lost; the default is "
    "40s\n";

/* Slurm's KillWait is 30 s by default. */
#define DEFAULT_WAIT_MS 40000
#define WAIT_MAX_MS 3600000

enum {
    OPTION_MODE = OPTION_OF_VERB,
    OPTION_OUTPUT,
    OPTION_FAILED,
    OPTION_WAIT,
};

struct request {
    enum recording recording;
    const char *output;
    bool has_failed;
    uint64_t wait_ms;
};

static bool parse_mode(const char *text, enum recording *recording) {
    static const char *const names[] = {"off", "on", "gpu"};
    for (*recording = 0; *recording < ARRAY_SIZE(names); (*recording)++)
        if (strcasecmp(text, names[*recording]) == 0)
            return true;
    complain("--mode '%s': expected on, off or gpu", text);
    return false;
}

/* An epilog that fails drains its node. */
static void parse_wait(const char *text, uint64_t *wait_ms) {
    const char *problem = parse_duration(text, wait_ms);
    if (!problem && *wait_ms <= WAIT_MAX_MS)
        return;
    complain("--wait '%s': %s; taking the default", text, problem ?: "it is over an hour");
    *wait_ms = DEFAULT_WAIT_MS;
}

int verb_slurm(int argc, char **argv) {
    static const struct option options[] = {{"mode", required_argument, NULL, OPTION_MODE},
                                            {"output", required_argument, NULL, OPTION_OUTPUT},
                                            {"failed", no_argument, NULL, OPTION_FAILED},
                                            {"wait", required_argument, NULL, OPTION_WAIT},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    struct request request = {RECORDING_ON, "", false, DEFAULT_WAIT_MS};
    for (int option; (option = next_verb_option(argc, argv, ":h", options, help, NULL));) {
        if (option == OPTION_MODE && !parse_mode(optarg, &request.recording))
            return EXIT_USAGE;
        if (option == OPTION_WAIT)
            parse_wait(optarg, &request.wait_ms);
        request.output = option == OPTION_OUTPUT ? optarg : request.output;
        request.has_failed |= option == OPTION_FAILED;
    }
    const char *hook = optind < argc ? argv[optind] : "";
    const char *operand = optind < argc ? argv[optind + 1] : NULL;
    if (strcmp(hook, "task-prolog") == 0)
        return slurm_task_prolog(request.recording, request.output, operand);
    if (strcmp(hook, "task-epilog") == 0)
        return slurm_task_epilog(argv + optind + 1);
    if (strcmp(hook, "srun-epilog") == 0)
        return slurm_srun_epilog(request.has_failed, operand);
    if (strcmp(hook, "epilog") == 0)
        return slurm_epilog(request.wait_ms);
    if (strcmp(hook, "dump") == 0 && operand)
        return slurm_dump_node(operand, argv[optind + 2]);
    complain("expected task-prolog, task-epilog, srun-epilog, epilog or dump JOB; see --help");
    return EXIT_USAGE;
}
