#include "collectord/base/diagnostics.h"
#include "collectord/cli/change.h"
#include "collectord/cli/verbs.h"

static const char help[] = "Usage: afterlog rm [--dir DIR] ID...\n"
                           "\n"
                           "Deletes incidents, also kept ones.\n"
                           "\n" HELP_ON_STORE;

int verb_rm(int argc, char **argv) {
    static const struct option options[] = {
        {"dir", required_argument, NULL, 'D'}, {"help", no_argument, NULL, 'h'}, {0}};
    struct stores stores = {0};
    next_verb_option(argc, argv, ":D:h", options, help, &stores);
    if (optind == argc) {
        complain("expected the id of an incident; see --help");
        return EXIT_USAGE;
    }
    return change_incidents(&stores, argv + optind, CHANGE_REMOVE);
}
