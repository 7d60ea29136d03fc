#include "collectord/base/files.h"
#include "collectord/cli/change.h"
#include "collectord/cli/service.h"
#include "collectord/cli/values.h"
#include "collectord/cli/verbs.h"
#include "collectord/store/incident_info.h"

static const char help[] =
    "Usage: afterlog keep [OPTION]... [ID]...\n"
    "\n"
    "Marks incidents so that retention never deletes them. They still count towards the limits.\n"
    "Without an ID it keeps the newest, and prints its id.\n"
    "\n" HELP_ON_STORE "      --undo          remove the mark\n"
    "      --list          print the ids of the kept incidents\n";

enum {
    OPTION_UNDO = OPTION_OF_VERB,
    OPTION_LIST,
};

static int list_kept(const struct stores *stores) {
    __attribute__((cleanup(catalog_done))) struct catalog catalog = {.last_key = "reason"};
    if (!stores_read(stores, "", &catalog))
        return EXIT_FAILURE;
    for (const struct incident *each = catalog.incidents; each < catalog.incidents + catalog.count;
         each++) {
        auto_close int folder = incident_open_parent(each);
        struct incident_info info;
        if (incident_info_read(folder, each->id, &info) && info.kept)
            puts(each->id);
    }
    return EXIT_SUCCESS;
}

static int change_newest(const struct stores *stores, char **no_arguments, enum change change) {
    __attribute__((cleanup(catalog_done))) struct catalog catalog = {0};
    const struct incident *incident = stores_pick(stores, no_arguments, &catalog);
    if (!incident || !change_incident(incident, change))
        return EXIT_FAILURE;
    service_report_change();
    return puts(incident->id) < 0;
}

int verb_keep(int argc, char **argv) {
    static const struct option options[] = {{"dir", required_argument, NULL, 'D'},
                                            {"undo", no_argument, NULL, OPTION_UNDO},
                                            {"list", no_argument, NULL, OPTION_LIST},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    struct stores stores = {0};
    enum change change = CHANGE_KEEP;
    bool lists = false;
    for (int option; (option = next_verb_option(argc, argv, ":D:h", options, help, &stores));) {
        change = option == OPTION_UNDO ? CHANGE_RELEASE : change;
        lists |= option == OPTION_LIST;
    }
    if (lists)
        return expect_no_arguments(argv + optind) ? list_kept(&stores) : EXIT_USAGE;
    return optind == argc ? change_newest(&stores, argv + optind, change)
                          : change_incidents(&stores, argv + optind, change);
}
