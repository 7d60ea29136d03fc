#include <errno.h>

#include "collectord/daemon/collector.h"
#include "collectord/daemon/startup.h"
#include "collectord/store/support.h"

#define DEFAULT_CONFIG "/etc/afterlog/afterlog.ini"

static const char help[] =
    "Usage: afterlog-collectord [--config FILE]\n"
    "\n"
    "Saves the last records and stacks of processes that fail. It runs in the foreground,\n"
    "for every user if started by root, and else for the user who started it.\n"
    "\n"
    "  -c, --config FILE  settings (default: " DEFAULT_CONFIG ", if it exists)\n"
    "  -h, --help         show this help\n"
    "      --version      show the version\n";

static int serve(const char *config_path) {
    static struct config config;
    config_init(&config);
    char buffer[2048];
    struct text error = text_over(buffer, sizeof buffer);
    int result = config_read(&config, config_path ? config_path : DEFAULT_CONFIG, &error);
    if (result < 0 && (config_path || result != -ENOENT)) {
        complain("%s", error.data);
        return EXIT_FAILURE;
    }
    if (config.sets_retention)
        complain("[retention] is not enforced by this version: no incident is ever deleted");
    return collector_run(&config, &(struct collector_options){0}) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    static const struct option options[] = {{"config", required_argument, NULL, 'c'},
                                            {"help", no_argument, NULL, 'h'},
                                            {"version", no_argument, NULL, 'V'},
                                            {0}};
    fill_standard_descriptors();
    const char *config_path = NULL;
    for (int option; (option = next_option(argc, argv, ":c:h", options)) != -1;) {
        if (option == '?')
            return EXIT_USAGE;
        if (option != 'c')
            return fputs(option == 'h' ? help : "afterlog-collectord " AFTERLOG_VERSION "\n",
                         stdout) < 0;
        config_path = optarg;
    }
    if (optind < argc) {
        complain("unexpected argument '%s'; name a settings file with --config", argv[optind]);
        return EXIT_USAGE;
    }
    return serve(config_path);
}
