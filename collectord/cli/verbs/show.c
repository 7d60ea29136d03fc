#include "collectord/base/memory.h"
#include "collectord/cli/debuginfod.h"
#include "collectord/cli/job_choice.h"
#include "collectord/cli/json_output.h"
#include "collectord/cli/report/report.h"
#include "collectord/cli/stores.h"
#include "collectord/cli/verbs.h"

static const char help[] =
    "Usage: afterlog show [OPTION]... [ID]\n"
    "\n"
    "Prints the report on an incident: cause, source line, stack and last records.\n"
    "\n" HELP_ON_DIR
    "  -a, --all           every frame and launch, with nothing hidden, folded or cut\n"
    "  -r, --reverse       the innermost frame last, as Python has it\n"
    "      --json          one object\n"
    "      --utc           times in UTC\n" HELP_ON_NO_REDACT;

int verb_show(int argc, char **argv) {
    static const struct option options[] = {
        OPTIONS_OF_READERS,
        {"all", no_argument, NULL, 'a'},
        {"reverse", no_argument, NULL, 'r'},
        {"utc", no_argument, NULL, OPTION_UTC},
        {"no-redact", no_argument, NULL, OPTION_NO_REDACT},
        {0},
    };
    struct stores stores = {0};
    struct report_options report = {0};
    bool json = false;
    for (int option; (option = next_verb_option(argc, argv, ":D:arh", options, help, &stores));) {
        report.all |= option == 'a';
        report.reverse |= option == 'r';
        json |= option == OPTION_JSON;
    }
    debuginfod_use_if_set();
    report.store = stores.count == 1 ? stores.paths[0] : NULL;
    __attribute__((cleanup(catalog_done))) struct catalog catalog = {0};
    const struct incident *incident = failure_pick(&stores, argv + optind, &catalog);
    return incident && (json ? print_incident_json(incident, report.all)
                             : report_print(stdout, incident, &report))
               ? EXIT_SUCCESS
               : EXIT_FAILURE;
}
