#include "collectord/base/diagnostics.h"
#include "collectord/base/memory.h"
#include "collectord/cli/stores.h"
#include "collectord/cli/verbs.h"
#include "collectord/store/secrets/redaction.h"

static const struct {
    const char *name;
    const char *alias;
    int (*run)(int argc, char **argv);
} verbs[] = {
    {"run", "run", verb_run},
    {"list", "ls", verb_list},
    {"show", "info", verb_show},
    {"job", "job", verb_job},
    {"log", "log", verb_log},
    {"tail", "tail", verb_tail},
    {"dump", "dump", verb_dump},
    {"recover", "recover", verb_recover},
    {"keep", "keep", verb_keep},
    {"rm", "rm", verb_rm},
    {"prune", "prune", verb_prune},
    {"status", "status", verb_status},
    {"doctor", "doctor", verb_doctor},
    {"export", "export", verb_export},
    {"trace", "trace", verb_trace},
    {"slurm", "slurm", verb_slurm},
    {"jobs", "jobs", verb_jobs},
    {"nodes", "nodes", verb_nodes},
    {"symbolize", "symbolize", verb_symbolize},
};

static const char help[] =
    "Usage: afterlog VERB [OPTION]...\n"
    "\n"
    "Shows what a process had logged, and where it was, when it failed.\n"
    "\n"
    "Record:\n"
    "  run -- COMMAND...  run a command, and print the report if it fails\n"
    "  dump PID           save a running process now, or with --job every rank\n"
    "  recover            save what processes left behind while no collector ran\n"
    "\n"
    "Read:\n"
    "  list [MATCH]...    incidents, oldest first (the default verb)\n"
    "  show [ID]          the report: cause, stack, last records\n"
    "  job [JOB]          the verdict on a job: which rank is to blame, on which line, and why\n"
    "  jobs [MATCH]...    jobs with their verdicts, oldest first\n"
    "  nodes              hosts, the most suspicious first, with the evidence against them\n"
    "  log [ID]           every record, or with --job those of all ranks by time\n"
    "  trace [ID]         time by call, kernel and span, or with --timeline for Perfetto\n"
    "  tail [-f] PID      the last records of a running process\n"
    "  export [JOB]       a job's incidents as one archive, which --dir reads\n"
    "\n"
    "Look after:\n"
    "  keep [ID]...       exempt incidents from retention\n"
    "  symbolize [ID]     add functions and lines to the stacks of a stripped program\n"
    "  rm ID...           delete incidents\n"
    "  prune              delete what is past the retention limits\n"
    "  status             the collector, its clients, its store and its losses\n"
    "  doctor             crash a probe, and say what is wrong with this node\n"
    "  slurm HOOK         what Slurm runs so that every job is recorded and explained\n"
    "\n"
    "ID is any unique prefix; without one, the newest incident is meant.\n"
    "`afterlog VERB --help` lists a verb's options, and `afterlog --version` the version.\n";

static bool takes_value(const char *option) {
    static const char *const options[] = {
        "-D",         "--dir", "--directory", "-S",     "--since",    "-U",
        "--until",    "-n",    "--lines",     "-F",     "--field",    "-g",
        "--grep",     "-p",    "--level",     "-t",     "--thread",   "--quiet-below",
        "--error-on", "-o",    "--output",    "--rank", "--per-step", "--debug-file"};
    for (size_t i = 0; i < ARRAY_SIZE(options); i++)
        if (strcmp(option, options[i]) == 0)
            return true;
    return false;
}

static int dispatch(int argc, char **argv) {
    const char *word = argc > 1 ? argv[1] : "";
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0)
        return fputs(help, stdout) < 0;
    if (strcmp(word, "--version") == 0)
        return puts("afterlog " AFTERLOG_VERSION) < 0;

    /* Options may come before the verb, as coredumpctl allows. */
    int at = 1;
    while (at < argc && argv[at][0] == '-')
        at += takes_value(argv[at]) ? 2 : 1;
    for (size_t i = 0; at < argc && i < ARRAY_SIZE(verbs); i++) {
        char *verb = argv[at];
        if (strcmp(verb, verbs[i].name) != 0 && strcmp(verb, verbs[i].alias) != 0)
            continue;
        memmove(argv + 2, argv + 1, (size_t)(at - 1) * sizeof *argv);
        argv[1] = verb;
        return verbs[i].run(argc - 1, argv + 1);
    }
    if (argc == 1 || word[0] == '-')
        return verb_list(argc, argv);
    complain("unknown verb '%s'; see --help", word);
    return EXIT_USAGE;
}

int main(int argc, char **argv) {
    fill_standard_descriptors();
    int code = dispatch(argc, argv);
    if (!flush_output())
        return EXIT_FAILURE;
    /* A report includes this remark. Other output is data, so the remark goes to stderr. */
    auto_free char *remark = redaction_remark();
    if (remark)
        inform("%s", remark);
    return code == EXIT_SUCCESS && stores_met_damaged_archive() ? EXIT_FAILURE : code;
}
