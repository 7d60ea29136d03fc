#include "collectord/base/diagnostics.h"
#include "collectord/base/memory.h"
#include "collectord/cli/own_store.h"
#include "collectord/cli/values.h"
#include "collectord/cli/verbs.h"
#include "collectord/daemon/collector.h"

static const char help[] =
    "Usage: afterlog recover [--dir DIR]\n"
    "\n"
    "Saves the incidents that your processes left in this machine's shared memory while no\n"
    "collector was running, and frees the memory of those that have ended.\n"
    "\n"
    "  -D, --dir DIR       store them in DIR (default: ~/.local/state/afterlog)\n";

int verb_recover(int argc, char **argv) {
    static const struct option options[] = {
        {"dir", required_argument, NULL, 'D'}, {"help", no_argument, NULL, 'h'}, {0}};
    const char *store = NULL;
    for (int option; (option = next_option(argc, argv, ":D:h", options)) != -1; store = optarg)
        if (option != 'D')
            return option == 'h' ? fputs(help, stdout) < 0 : EXIT_USAGE;
    if (!expect_no_arguments(argv + optind))
        return EXIT_USAGE;
    static struct config config;
    own_config_init(&config);
    auto_free char *path = store ? xstrdup(store) : own_store_path();
    int result = path ? own_config_set_store(&config, path) : 0;
    if (!path)
        complain("there is no home directory for a store; name one with --dir");
    if (result < 0)
        complain("cannot use %s as the store: %s; name another with --dir", path,
                 strerror(-result));
    if (!path || result < 0)
        return EXIT_FAILURE;
    int saved = collector_run(&config, &(struct collector_options){.recovers = true});
    if (saved == 0)
        complain("there was nothing to save");
    return saved < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
