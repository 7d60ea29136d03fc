#include <errno.h>
#include <stdlib.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/options.h"
#include "collectord/daemon/collector.h"

static const char help[] =
    "Usage: afterlog-collectord [--config FILE] [--check-config]\n"
    "\n"
    "Saves the last records and stacks of processes that fail. It runs in the foreground,\n"
    "for every user if started by root, and else for the user who started it.\n"
    "\n"
    "  -c, --config FILE   settings (default: " DEFAULT_CONFIG ", if it exists),\n"
    "                      then the drop-ins in afterlog.conf.d beside that file\n"
    "      --check-config  print the effective settings and exit\n"
    "  -h, --help          show this help\n"
    "      --version       show the version\n";

static int check(const char *config_path) {
    char buffer[2 * PATH_MAX];
    struct text error = text_over(buffer, sizeof buffer);
    if (config_check(config_path, stdout, complain, &error) == 0)
        return EXIT_SUCCESS;
    complain("%s", error.data);
    return EXIT_FAILURE;
}

static int serve(const char *config_path) {
    static struct config config;
    if (!load_settings(&config, config_path, ""))
        return EXIT_FAILURE;
    const struct collector_options options = {.is_service = true, .config_path = config_path};
    return collector_run(&config, &options) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    static const struct option options[] = {{"config", required_argument, NULL, 'c'},
                                            {"check-config", no_argument, NULL, 'C'},
                                            {"help", no_argument, NULL, 'h'},
                                            {"version", no_argument, NULL, 'V'},
                                            {0}};
    fill_standard_descriptors();
    const char *config_path = NULL;
    bool only_checks = false;
    for (int option; (option = next_option(argc, argv, ":c:h", options)) != -1;) {
        if (option == '?')
            return EXIT_USAGE;
        if (option == 'h' || option == 'V')
            return fputs(option == 'h' ? help : "afterlog-collectord " AFTERLOG_VERSION "\n",
                         stdout) < 0;
        if (option == 'c')
            config_path = optarg;
        else
            only_checks = true;
    }
    if (optind < argc) {
        complain("unexpected argument '%s'; name a settings file with --config", argv[optind]);
        return EXIT_USAGE;
    }
    return only_checks ? check(config_path) : serve(config_path);
}
