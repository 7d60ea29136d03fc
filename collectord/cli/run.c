#include <regex.h>

#include "collectord/cli/child.h"
#include "collectord/cli/own_collector.h"
#include "collectord/cli/preloading.h"
#include "collectord/cli/report.h"
#include "collectord/cli/service.h"
#include "collectord/cli/stores.h"
#include "collectord/cli/verbs.h"
#include "collectord/store/folders.h"
#include "shm/site.h"

static const char help[] =
    "Usage: afterlog run [OPTION]... -- COMMAND [ARGUMENT]...\n"
    "\n"
    "Runs a command, prints the report on stderr if it or a child fails, and ends as the command\n"
    "ended. Programs need no rebuild: their crashes and output are recorded through LD_PRELOAD. "
    "It\n"
    "uses the node's collector if one answers, and else its own, which stores in\n"
    "~/.local/state/afterlog.\n"
    "\n"
    "  -D, --dir DIR       run a collector of its own, which stores in DIR\n"
    "      --quiet-below LEVEL\n"
    "                      record but do not print the lines of known libraries under this level\n"
    "      --error-on REGEX\n"
    "                      save an incident at each line that matches; may be repeated\n"
    "      --no-preload    record only programs that are linked with libafterlog\n"
    "  -q, --quiet         print no report\n";

enum {
    OPTION_QUIET_BELOW = OPTION_OF_VERB,
    OPTION_ERROR_ON,
    OPTION_NO_PRELOAD,
};

/* As env(1) and timeout(1) have it. */
#define EXIT_RUN_FAILED 125

struct run {
    const char *named_store;
    bool quiet;
    bool skips_preload;
    bool is_preloaded;
    char *error_pattern;
    /* Marks the incidents of this run. It ends in our pid, by which the command knows itself. */
    char token[sizeof(((struct segment_header *)0)->run)];
    struct message greeting; /* the service's answer before the command ran */
    bool was_refused;
    struct config config;
    struct own_collector own; /* its pid is 0 if the service is used */
};

static bool find_collector(struct run *run) {
    struct collector_info service;
    if (!run->named_store && service_answers(service_socket_path(), &run->greeting) &&
        collector_info_read(service_socket_path(), &service) == 0) {
        copy_string(run->config.dir, sizeof run->config.dir, service.store);
        return true;
    }
    return own_config_init(&run->config, run->named_store) &&
           own_collector_start(&run->own, &run->config) &&
           setenv("AFTERLOG_SOCKET", run->config.socket, 1) == 0;
}

/* Says so if they are not. */
static bool wait_until_durable(struct run *run) {
    struct message answer;
    int result =
        service_ask(service_socket_path(), (struct message){.type = MESSAGE_SYNC}, &answer);
    if (result < 0)
        complain("the collector does not answer (%s); `afterlog recover` or the next collector "
                 "saves any incident",
                 strerror(-result));
    else if (answer.value < 0 && !run->own.pid)
        complain("the collector cannot write to %s (%s); it keeps trying", run->config.dir,
                 store_error_text(answer.value));
    run->was_refused = result == 0 && answer.refusals != run->greeting.refusals;
    if (run->own.pid)
        own_collector_release(&run->own);
    return result == 0 && answer.value == 0;
}

/* A fault explains more than the deaths that follow it, and those more than an earlier error. */
static int weight(const json_t *summary) {
    static const char *const reasons[] = {"request", "error",  "unknown", "terminated",
                                          "exit",    "killed", "oom",     "crash"};
    /* An uncaught exception is as often a parent's answer to the death of a worker. */
    const char *reason = member_text(summary, "reason");
    if (strcmp(reason, "crash") == 0 && !member_is_set(summary, "signal"))
        reason = "exit";
    for (size_t i = 0; i < ARRAY_SIZE(reasons); i++)
        if (strcmp(reason, reasons[i]) == 0)
            return (int)i;
    return 0;
}

static void explain_absence(const struct run *run, const struct child *child, const char *program) {
    if (run->was_refused)
        complain("%s left no incident: the collector refused it, or another of yours; see "
                 "`afterlog status`",
                 program);
    if (run->was_refused || !child->signal || child->signal == SIGINT || child->signal == SIGPIPE)
        return;
    char buffer[16];
    struct text name = text_over(buffer, sizeof buffer);
    text_append_signal(&name, child->signal);
    complain(
        "%s was ended by %s and left no incident%s", program, name.data,
        run->is_preloaded
            ? ""
            : "; without the preload library, only programs linked with libafterlog are recorded");
}

/* False if the run left no incident. */
static bool report(const struct run *run) {
    __attribute__((cleanup(catalog_done))) struct catalog catalog = {0};
    auto_free char *own_folder = store_user_folder(run->config.dir, geteuid());
    catalog_add(&catalog, own_folder);
    catalog_select_by_text(&catalog, run->token);
    catalog_load(&catalog);
    const struct incident *chosen = NULL;
    size_t count = 0;
    for (const struct incident *each = catalog.incidents; each < catalog.incidents + catalog.count;
         each++) {
        if (strcmp(member_text(each->summary, "run"), run->token) != 0)
            continue;
        count++;
        if (!chosen || weight(each->summary) > weight(chosen->summary))
            chosen = each;
    }
    if (!chosen)
        return false;
    /* One write, so that the reports of several ranks do not mix. */
    static char buffer[64 * 1024];
    auto_fclose FILE *out = fdopen(dup(STDERR_FILENO), "w");
    if (!out || setvbuf(out, buffer, _IOFBF, sizeof buffer) != 0)
        return true;
    fputc('\n', out);
    report_print(out, chosen, &(struct report_options){.store = run->named_store});
    if (count > 1)
        complain("this run left %zu more %s; see `afterlog list%s%s`", count - 1,
                 count == 2 ? "incident" : "incidents", run->named_store ? " --dir " : "",
                 run->named_store ? run->named_store : "");
    return true;
}

static bool add_error_pattern(struct run *run, const char *pattern) {
    regex_t compiled;
    char problem[128] = "it would match every line";
    int error = *pattern ? regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) : REG_BADPAT;
    if (error) {
        if (*pattern)
            regerror(error, &compiled, problem, sizeof problem);
        complain("--error-on '%s': %s", pattern, problem);
        return false;
    }
    regfree(&compiled);
    auto_free char *earlier = run->error_pattern;
    run->error_pattern = earlier ? concat(earlier, "|", pattern, NULL) : xstrdup(pattern);
    return setenv("AFTERLOG_ERROR_ON", run->error_pattern, true) == 0;
}

static bool apply_option(struct run *run, int option) {
    switch (option) {
    case 'D':
        run->named_store = optarg;
        return true;
    case OPTION_ERROR_ON:
        return add_error_pattern(run, optarg);
    case OPTION_QUIET_BELOW:
        if (level_parse(optarg) >= 0)
            return setenv("AFTERLOG_QUIET_BELOW", optarg, true) == 0;
        complain("--quiet-below '%s': expected debug, info, warn, error or fatal", optarg);
        return false;
    default:
        run->quiet |= option == 'q';
        run->skips_preload |= option == OPTION_NO_PRELOAD;
        return option != '?';
    }
}

int verb_run(int argc, char **argv) {
    static const struct option options[] = {
        {"dir", required_argument, NULL, 'D'},
        {"quiet", no_argument, NULL, 'q'},
        {"quiet-below", required_argument, NULL, OPTION_QUIET_BELOW},
        {"error-on", required_argument, NULL, OPTION_ERROR_ON},
        {"no-preload", no_argument, NULL, OPTION_NO_PRELOAD},
        {"help", no_argument, NULL, 'h'},
        {0}};
    static struct run run;
    for (int option; (option = next_option(argc, argv, "+:D:qh", options)) != -1;) {
        if (option == 'h')
            return fputs(help, stdout) < 0;
        if (!apply_option(&run, option))
            return EXIT_USAGE;
    }
    if (optind == argc) {
        complain("expected a command to run; see --help");
        return EXIT_USAGE;
    }

    /* If it is ignored, children leave no status to wait for. The command gets it as it was. */
    struct sigaction child_action;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &child_action);
    snprintf(run.token, sizeof run.token, "%016lx-%d", random_id(), getpid());
    if (!find_collector(&run) || setenv("AFTERLOG_RUN", run.token, 1) < 0)
        return EXIT_RUN_FAILED;
    run.is_preloaded = !run.skips_preload && preloading_prepare(argv[optind], run.quiet);
    struct child child = child_run(argv + optind, run.own.pid, &child_action);
    bool durable = wait_until_durable(&run);
    if (child.exit_code != 0 && !run.quiet && !report(&run) && durable)
        explain_absence(&run, &child, argv[optind]);
    return child_end_alike(&child);
}
