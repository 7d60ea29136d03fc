#include <fcntl.h>
#include <regex.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/cli/own_store.h"
#include "collectord/cli/run/child.h"
#include "collectord/cli/run/gpu_adapters.h"
#include "collectord/cli/run/nccl_profiler.h"
#include "collectord/cli/run/own_collector.h"
#include "collectord/cli/run/preloading.h"
#include "collectord/cli/run/run_report.h"
#include "collectord/cli/service.h"
#include "collectord/cli/stores.h"
#include "collectord/cli/verbs.h"
#include "collectord/store/fallback.h"
#include "collectord/store/folders.h"
#include "shm/format/names.h"
#include "shm/format/site.h"
#include "shm/job/slurm.h"

static const char help[] =
    "Usage: afterlog run [OPTION]... -- COMMAND [ARGUMENT]...\n"
    "\n"
    "Runs a command, prints the report on stderr if it or a child fails, and ends as the command\n"
    "ended. Programs need no rebuild: their crashes and output are recorded through LD_PRELOAD. "
    "It\n"
    "uses the node's collector if one answers, and else its own, which stores in\n"
    "~/.local/state/afterlog, or in /var/tmp if that cannot be written.\n"
    "\n"
    "  -D, --dir DIR       run a collector of its own, which stores in DIR and deletes nothing "
    "there\n"
    "      --quiet-below LEVEL\n"
    "                      record but do not print the lines of known libraries under this level\n"
    "      --error-on REGEX\n"
    "                      save an incident at each line that matches; may be repeated\n"
    "      --no-collectives\n"
    "                      do not record the calls of MPI, torch.distributed and NCCL\n"
    "      --mpi           record MPI's calls also with --no-preload\n"
    "      --gpu           trace the calls and kernels of CUDA and OpenCL\n"
    "      --no-preload    record only programs that are linked with libafterlog\n"
    "  -q, --quiet         print no report\n" HELP_ON_NO_REDACT;

enum {
    OPTION_QUIET_BELOW = OPTION_OF_VERB,
    OPTION_ERROR_ON,
    OPTION_NO_PRELOAD,
    OPTION_NO_COLLECTIVES,
    OPTION_MPI,
    OPTION_GPU,
};

/* As in env(1) and timeout(1). */
#define EXIT_RUN_FAILED 125
#define READER_TIMEOUT_MS 500

struct run {
    const char *named_store;
    bool quiet;
    bool skips_preload;
    bool is_preloaded;
    char *error_pattern;
    /* Marks this run's incidents. It ends in our pid, so the command can tell it is our child. */
    char token[sizeof(((struct segment_header *)0)->run)];
    struct message greeting; /* the service's answer before the command ran */
    bool has_collector;
    bool was_refused;
    bool has_reported;
    bool traces_gpu;
    bool skips_collectives;
    bool insists_on_mpi;
    struct placement place;
    int listener; /* for a rank, or -1 */
    struct config config;
    struct own_collector own; /* its pid is 0 if the service is used */
};

static bool is_rank(const struct run *run) {
    return may_have_peers(&run->place.launch, run->place.rank);
}

/* An unusable --dir must not fail a job that has waited in a queue. */
static void take_named_store(struct run *run) {
    int result = run->named_store ? own_config_set_store(&run->config, run->named_store) : 0;
    if (result < 0) {
        complain("cannot use %s as the store: %s; going on without --dir", run->named_store,
                 strerror(-result));
        run->named_store = NULL;
    }
}

static bool find_collector(struct run *run) {
    own_config_init(&run->config);
    take_named_store(run);
    struct collector_info service;
    if (!run->named_store && service_answers(service_socket_path(), &run->greeting) &&
        collector_info_read(service_socket_path(), &service) == 0) {
        copy_string(run->config.dir, sizeof run->config.dir, service.store);
        return true;
    }
    run->own.named_store = run->named_store ? run->config.dir : NULL;
    return own_config_add_own_stores(&run->config) &&
           (is_rank(run) ? own_collector_share(&run->own, &run->config, run->place.launch.key)
                         : own_collector_start(&run->own, &run->config)) &&
           setenv("AFTERLOG_SOCKET", run->config.socket, 1) == 0;
}

/* Waits until the run's incidents are on disk, and complains if they cannot be. */
static bool wait_until_durable(struct run *run) {
    if (!run->has_collector)
        return false;
    struct message answer;
    const struct message sync = {.type = MESSAGE_SYNC};
    int result = run->own.pid && run->own.hold >= 0
                     ? service_ask_on(run->own.hold, service_socket_path(), sync, &answer)
                     : service_ask(service_socket_path(), sync, &answer);
    if (result < 0)
        complain("the collector does not answer (%s); `afterlog recover` or the next collector "
                 "saves any incident",
                 strerror(-result));
    else if (answer.value < 0 && !run->own.pid)
        complain("the collector cannot write to %s (%s); it keeps trying", run->config.dir,
                 store_error_text(answer.value));
    run->was_refused = result == 0 && answer.refusals != run->greeting.refusals;
    return result == 0 && answer.value == 0;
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

/* Peers do not count, or every rank of a job would say where its incident is. */
static bool is_failure(const struct summary *summary) {
    return !summary || summary->reason != REASON_PEER;
}

static bool is_traced(const struct summary *summary) {
    return !summary || summary->has_trace;
}

static bool holds_of_run(const struct run *run, const char *folder,
                         bool (*matches)(const struct summary *summary)) {
    __attribute__((cleanup(catalog_done))) struct catalog catalog = {0};
    catalog_add(&catalog, folder);
    catalog_select_by_text(&catalog, run->token, run->token);
    catalog_load(&catalog);
    for (size_t i = 0; i < catalog.count; i++)
        if (matches(incident_load(&catalog.incidents[i]) ? catalog.incidents[i].summary : NULL))
            return true;
    return false;
}

/* A process that was traced leaves an incident at any end. */
static bool has_traced(const struct run *run) {
    for (size_t i = 0; i <= store_fallback_count(); i++) {
        const char *store = i ? store_fallback(i - 1, false) : run->config.dir;
        auto_free char *folder = store ? store_user_folder(store, geteuid()) : NULL;
        if (folder && access(folder, R_OK | X_OK) == 0 && holds_of_run(run, folder, is_traced))
            return true;
    }
    return false;
}

static const char *add_folder_of(struct stores *stores, const char *store) {
    char *folder = store ? store_user_folder(store, geteuid()) : NULL;
    if (folder && access(folder, R_OK | X_OK) == 0)
        return stores->paths[stores->count++] = folder;
    free(folder);
    return NULL;
}

/* Prints the report, at most once. False if the run has left no incident. */
static bool report(struct run *run) {
    if (run->has_reported)
        return true;
    struct run_report report = {
        .token = run->token, .named_store = run->named_store, .place = &run->place};
    /* With the service, the default stores are read: its settings may name other nodes' too. */
    if (run->own.pid)
        add_folder_of(&report.stores, run->config.dir);
    const char *used_fallback = NULL;
    for (size_t i = 0; i < store_fallback_count(); i++) {
        const char *folder = add_folder_of(&report.stores, store_fallback(i, false));
        if (folder && !used_fallback && holds_of_run(run, folder, is_failure)) {
            used_fallback = store_fallback(i, false);
            report.named_store = NULL;
        }
    }
    run->has_reported = (!run->own.pid || report.stores.count) && run_report_print(&report);
    if (used_fallback)
        complain("cannot write to %s, so this run's incidents are in %s", run->config.dir,
                 used_fallback);
    for (size_t i = 0; i < report.stores.count; i++)
        free((char *)report.stores.paths[i]);
    return run->has_reported;
}

/* A launcher kills us with a rank that has failed, so that rank connects here before it ends. */
static int listen_for_rank(const struct run *run) {
    struct sockaddr_un address;
    run_address_init(&address, run->token);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, 1) < 0 ||
        fcntl(fd, F_SETOWN, getpid()) < 0 || fcntl(fd, F_SETSIG, CHILD_CALL_SIGNAL) < 0 ||
        fcntl(fd, F_SETFL, O_ASYNC | O_NONBLOCK) < 0)
        close_fd(&fd);
    return fd;
}

/* Hydra drops what it has not read from the pipe when a rank aborts. */
static void await_reader_of_stderr(void) {
    struct stat status;
    if (fstat(STDERR_FILENO, &status) < 0 || !S_ISFIFO(status.st_mode))
        return;
    int unread;
    for (int ms = 0;
         ms < READER_TIMEOUT_MS && ioctl(STDERR_FILENO, FIONREAD, &unread) == 0 && unread; ms++)
        usleep(1000);
}

static void on_call_of_rank(void *context) {
    struct run *run = context;
    for (int fd; (fd = accept4(run->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(fd)) {
        struct ucred peer = {0};
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
        if (peer.uid == geteuid() && wait_until_durable(run) && !run->quiet && report(run))
            await_reader_of_stderr();
    }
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

static bool is_mpi_kind(const char *word) {
    return strcmp(word, "openmpi") == 0 || strcmp(word, "mpich") == 0;
}

static bool apply_option(struct run *run, int option, char **argv) {
    switch (option) {
    case OPTION_MPI:
        /* One adapter serves both kinds. */
        run->insists_on_mpi = true;
        optind += !optarg && argv[optind] && is_mpi_kind(argv[optind]);
        if (optarg && !is_mpi_kind(optarg))
            complain("--mpi=%s: expected openmpi or mpich", optarg);
        return !optarg || is_mpi_kind(optarg);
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
        run->skips_collectives |= option == OPTION_NO_COLLECTIVES;
        run->traces_gpu |= option == OPTION_GPU;
        run->skips_preload |= option == OPTION_NO_PRELOAD;
        return true;
    }
}

static bool prepare_recorders(const struct run *run) {
    if (run->skips_collectives)
        return setenv("AFTERLOG_COLLECTIVES", "off", true) == 0;
    if (!run->skips_preload)
        nccl_profiler_offer();
    /* The preload library may be there for the children of a command that cannot have it. */
    bool has_client = strstr(getenv("LD_PRELOAD") ?: "", PRELOAD_NAME) && !run->skips_preload;
    if (!(has_client || run->insists_on_mpi) || preloading_add_mpi() || !run->insists_on_mpi)
        return true;
    complain("--mpi: this installation lacks the adapter, or has a blank or colon in its path");
    return false;
}

/* Slurm's plugin records this step and prints its one verdict, so only our options are left. */
static bool is_under_plugin(const struct run *run) {
    struct message answer;
    return run_is_slurms(variable("AFTERLOG_RUN")) && variable("SLURM_STEP_ID") &&
           !run->named_store && !run->skips_preload &&
           service_answers(service_socket_path(), &answer);
}

static int run_command(struct run *run, char **command) {
    struct child_setup setup = {.on_call = on_call_of_rank, .context = run};
    snprintf(run->token, sizeof run->token, "%016lx-%d", random_id(), getpid());
    placement_read(&run->place);
    run->is_preloaded = !run->skips_preload && preloading_prepare(command[0], run->quiet);
    if (!prepare_recorders(run) || (run->traces_gpu && !gpu_adapters_prepare(run->quiet)))
        return EXIT_RUN_FAILED;
    if (is_under_plugin(run))
        child_become(command);
    if (setenv("AFTERLOG_RUN", run->token, 1) < 0)
        return EXIT_RUN_FAILED;
    /* An ignored SIGCHLD would leave no exit status. The command gets the original action. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &setup.child_action);
    run->has_collector = find_collector(run);
    run->listener = is_rank(run) && run->has_collector ? listen_for_rank(run) : -1;
    setup.tracer = run->own.pid;
    struct child child = child_run(command, &setup);
    close_fd(&run->listener);
    bool durable = wait_until_durable(run);
    bool is_due = child.exit_code != 0 && !run->quiet;
    if (is_due && !run->has_collector)
        complain("no collector could start, so there is no report; `afterlog recover --dir DIR` "
                 "saves any incident");
    else if (is_due && !report(run) && durable)
        explain_absence(run, &child, command[0]);
    if (run->traces_gpu && !run->quiet && durable && strcmp(getenv("AFTERLOG_TRACE"), "off") != 0 &&
        !has_traced(run))
        gpu_adapters_explain_silence();
    if (run->own.pid)
        own_collector_release(&run->own);
    return child_end_alike(&child);
}

int verb_run(int argc, char **argv) {
    static const struct option options[] = {
        {"dir", required_argument, NULL, 'D'},
        {"quiet", no_argument, NULL, 'q'},
        {"quiet-below", required_argument, NULL, OPTION_QUIET_BELOW},
        {"error-on", required_argument, NULL, OPTION_ERROR_ON},
        {"mpi", optional_argument, NULL, OPTION_MPI},
        {"no-collectives", no_argument, NULL, OPTION_NO_COLLECTIVES},
        {"gpu", no_argument, NULL, OPTION_GPU},
        {"no-preload", no_argument, NULL, OPTION_NO_PRELOAD},
        {"no-redact", no_argument, NULL, OPTION_NO_REDACT},
        {"help", no_argument, NULL, 'h'},
        {0}};
    static struct run run;
    for (int option; (option = next_verb_option(argc, argv, "+:D:qh", options, help, NULL));)
        if (!apply_option(&run, option, argv))
            return EXIT_USAGE;
    if (optind == argc) {
        complain("expected a command to run; see --help");
        return EXIT_USAGE;
    }

    return run_command(&run, argv + optind);
}
