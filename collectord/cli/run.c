#include "collectord/cli/child.h"
#include "collectord/cli/own_collector.h"
#include "collectord/cli/report.h"
#include "collectord/cli/service.h"
#include "collectord/cli/stores.h"
#include "collectord/cli/verbs.h"
#include "collectord/store/folders.h"

static const char help[] =
    "Usage: afterlog run [OPTION]... -- COMMAND [ARGUMENT]...\n"
    "\n"
    "Runs a command that is linked with libafterlog, prints the report on stderr if it fails, and\n"
    "ends as the command ended. It uses the node's collector if one answers, and else runs its "
    "own,\n"
    "which stores in ~/.local/state/afterlog.\n"
    "\n"
    "  -D, --dir DIR       run a collector of its own, which stores in DIR\n"
    "  -q, --quiet         print no report\n";

/* As env(1) and timeout(1) have it. */
#define EXIT_RUN_FAILED 125

struct run {
    const char *named_store;
    bool quiet;
    char token[INCIDENT_ID_SIZE]; /* marks the incidents of this run among the others in a store */
    struct message greeting;      /* the service's answer before the command ran */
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
    for (size_t i = 0; i < ARRAY_SIZE(reasons); i++)
        if (strcmp(member_text(summary, "reason"), reasons[i]) == 0)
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
    complain("%s was ended by %s and left no incident; only programs linked with libafterlog are "
             "recorded",
             program, name.data);
}

/* False if the run left no incident. */
static bool report(const struct run *run) {
    __attribute__((cleanup(catalog_done))) struct catalog catalog = {0};
    auto_free char *own_folder = string_printf("%s/%u", run->config.dir, geteuid());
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

int verb_run(int argc, char **argv) {
    static const struct option options[] = {{"dir", required_argument, NULL, 'D'},
                                            {"quiet", no_argument, NULL, 'q'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    static struct run run;
    for (int option; (option = next_option(argc, argv, "+:D:qh", options)) != -1;) {
        if (option == 'h' || option == '?')
            return option == 'h' ? fputs(help, stdout) < 0 : EXIT_USAGE;
        if (option == 'D')
            run.named_store = optarg;
        run.quiet |= option == 'q';
    }
    if (optind == argc) {
        complain("expected a command to run; see --help");
        return EXIT_USAGE;
    }

    /* If it is ignored, children leave no status to wait for. The command gets it as it was. */
    struct sigaction child_action;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &child_action);
    incident_id(run.token, random_id(), 0);
    if (!find_collector(&run) || setenv("AFTERLOG_RUN", run.token, 1) < 0)
        return EXIT_RUN_FAILED;
    struct child child = child_run(argv + optind, run.own.pid, &child_action);
    bool durable = wait_until_durable(&run);
    if (child.exit_code != 0 && !run.quiet && !report(&run) && durable)
        explain_absence(&run, &child, argv[optind]);
    return child_end_alike(&child);
}
