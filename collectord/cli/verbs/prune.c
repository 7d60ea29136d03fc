#include <errno.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/memory.h"
#include "collectord/cli/own_store.h"
#include "collectord/cli/screen.h"
#include "collectord/cli/service.h"
#include "collectord/cli/stores.h"
#include "collectord/cli/times.h"
#include "collectord/cli/values.h"
#include "collectord/cli/verbs.h"
#include "collectord/model/amounts.h"
#include "collectord/retention/scheduler.h"
#include "collectord/store/folders.h"
#include "config/units.h"

static const char help[] =
    "Usage: afterlog prune [OPTION]...\n"
    "\n"
    "Deletes the incidents that are past the retention limits, and prints each. The limits are\n"
    "those of the node's collector, or else of its settings. It prunes the node's store and your\n"
    "own. Root prunes for every user.\n"
    "\n"
    "  -n, --dry-run       delete nothing\n"
    "  -D, --dir DIR       prune only this store\n"
    "  -c, --config FILE   take the limits and the store from these settings\n"
    "      --max-age TIME  use this limit in its place, such as 3d\n"
    "      --max-size SIZE the same, such as 500M\n"
    "      --max-incidents COUNT\n"
    "                      the same\n";

enum {
    OPTION_MAX_AGE = OPTION_OF_VERB,
    OPTION_MAX_SIZE,
    OPTION_MAX_INCIDENTS,
};

struct request {
    const char *store;
    const char *config_path;
    bool is_dry_run;
    uint64_t max_age_ms; /* for these three, 0 is as configured */
    uint64_t max_size;
    uint64_t max_incidents;
};

static struct usage evicted;

static void print_eviction(uid_t uid, const struct incident_info *info, enum limit limit) {
    char local[LOCAL_TIME_SIZE];
    char size[AMOUNT_TEXT_SIZE];
    struct screen screen = screen_on(stdout);
    screen_printf(&screen, STYLE_PLAIN, "%s  %s  uid %u  %s  %s", info->id,
                  local_time_text(info->time_ns, local), uid, size_text(info->size, size),
                  limit_names[limit]);
    screen_end_line(&screen);
    evicted.count++;
    evicted.size += info->size;
}

static void take_limits(struct config *config, const struct status *status) {
    const struct retention_status *limits = &status->retention;
    auto_free char *store = unescape(status->store.dir);
    config_init(config);
    copy_string(config->dir, sizeof config->dir, store);
    config->max_age_ms = limits->max_age_ms;
    config->max_size = limits->max_size;
    config->max_incidents = limits->max_incidents;
    config->max_size_per_user = limits->max_size_per_user;
    config->keep_free = limits->keep_free;
    if (strcmp(limits->when_full, when_full_names[WHEN_FULL_REFUSE_NEW]) == 0)
        config->when_full = WHEN_FULL_REFUSE_NEW;
}

static bool find_limits(struct config *config, const struct request *request) {
    auto_status struct status status = {0};
    if (!request->config_path && service_status(service_socket_path(), &status) == 0)
        take_limits(config, &status);
    else if (!load_settings(config, request->config_path, ""))
        return false;
    if (request->max_age_ms)
        config->max_age_ms = request->max_age_ms;
    if (!request->max_size && !request->max_incidents)
        return true;
    /* Under refuse-new, only what was asked for by name is deleted for. */
    if (config->when_full == WHEN_FULL_REFUSE_NEW)
        config->max_size = config->max_incidents = config->max_size_per_user = config->keep_free =
            0;
    config->when_full = WHEN_FULL_DELETE_OLDEST;
    config->max_size = request->max_size ? request->max_size : config->max_size;
    config->max_incidents = request->max_incidents ? request->max_incidents : config->max_incidents;
    return true;
}

static bool prune_store(struct config *config, const struct request *request) {
    return retention_prune(config, request->is_dry_run, print_eviction) == 0;
}

struct own_pruning {
    struct config *config;
    const struct request *request;
    const char *node_store; /* may be NULL */
    bool ok;
};

static void prune_own_store(const char *store, void *context) {
    struct own_pruning *pruning = context;
    struct config *config = pruning->config;
    config->keep_free = 0;
    if (realpath(store, config->dir) &&
        (!pruning->node_store || strcmp(config->dir, pruning->node_store) != 0))
        pruning->ok &= prune_store(config, pruning->request);
}

static bool has_user_folder(const char *store) {
    struct survey survey;
    int result = store_survey(store, &survey);
    free(survey.folders);
    return result < 0 || survey.count;
}

static int prune(const struct request *request) {
    static struct config config;
    if (!find_limits(&config, request))
        return EXIT_FAILURE;
    auto_free char *configured = realpath(config.dir, NULL);
    if (request->store && !realpath(request->store, config.dir)) {
        complain("cannot read the store %s: %s", request->store, strerror(errno));
        return EXIT_FAILURE;
    }
    struct stat status;
    if (request->store && stat(config.dir, &status) == 0 && !S_ISDIR(status.st_mode)) {
        complain("cannot prune %s: it is no folder, and afterlog changes no archive",
                 request->store);
        return EXIT_FAILURE;
    }
    /* The node's settings say nothing of the file system that holds another store, or a home. */
    if (request->store && !request->config_path &&
        (!configured || strcmp(configured, config.dir) != 0))
        config.keep_free = 0;
    if (request->store && !has_user_folder(config.dir))
        complain("%s holds no user's folder that you may prune; --dir takes one node's store",
                 config.dir);
    /* So that an interrupted run has told what it deleted. */
    setlinebuf(stdout);
    struct own_pruning own = {&config, request, configured, prune_store(&config, request)};
    if (!request->store && !request->config_path)
        own_stores_visit(prune_own_store, &own);
    if (evicted.count && !request->is_dry_run)
        service_report_change();
    char size[AMOUNT_TEXT_SIZE];
    if (evicted.count)
        inform("%s %lu %s, %s", request->is_dry_run ? "would delete" : "deleted", evicted.count,
               evicted.count == 1 ? "incident" : "incidents", size_text(evicted.size, size));
    else if (own.ok)
        inform("nothing to delete");
    return own.ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

static bool option_limit(const char *option, const char *(*parse)(const char *, uint64_t *),
                         uint64_t *limit) {
    const char *problem = parse(optarg, limit);
    if (!problem && !*limit)
        problem = "it must be more than 0; `afterlog rm` deletes by id";
    if (problem)
        complain("%s '%s': %s", option, optarg, problem);
    return !problem;
}

static bool apply_option(struct request *request, int option) {
    switch (option) {
    case OPTION_MAX_AGE:
        return option_limit("--max-age", parse_duration, &request->max_age_ms);
    case OPTION_MAX_SIZE:
        return option_limit("--max-size", parse_size, &request->max_size);
    case OPTION_MAX_INCIDENTS:
        return option_limit("--max-incidents", parse_count, &request->max_incidents);
    case 'D':
        if (request->store)
            complain("--dir is given twice; prune one store at a time");
        return !request->store && (request->store = optarg);
    case 'c':
        request->config_path = optarg;
        return true;
    default:
        return (request->is_dry_run = option == 'n');
    }
}

int verb_prune(int argc, char **argv) {
    static const struct option options[] = {
        {"dry-run", no_argument, NULL, 'n'},
        {"dir", required_argument, NULL, 'D'},
        {"config", required_argument, NULL, 'c'},
        {"max-age", required_argument, NULL, OPTION_MAX_AGE},
        {"max-size", required_argument, NULL, OPTION_MAX_SIZE},
        {"max-incidents", required_argument, NULL, OPTION_MAX_INCIDENTS},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct request request = {0};
    for (int option; (option = next_option(argc, argv, ":nD:c:h", options)) != -1;) {
        if (option == 'h')
            return fputs(help, stdout) < 0;
        if (!apply_option(&request, option))
            return EXIT_USAGE;
    }
    return expect_no_arguments(argv + optind) ? prune(&request) : EXIT_USAGE;
}
