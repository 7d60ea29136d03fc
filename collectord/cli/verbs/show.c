#include <stdio_ext.h>

#include "collectord/analysis/failure.h"
#include "collectord/base/memory.h"
#include "collectord/cli/report/report.h"
#include "collectord/cli/report/report_gpu.h"
#include "collectord/cli/stores.h"
#include "collectord/cli/verbs.h"
#include "collectord/model/json_values.h"

static const char help[] =
    "Usage: afterlog show [OPTION]... [ID]\n"
    "\n"
    "Prints the report on an incident: cause, source line, stack and last records.\n"
    "\n" HELP_ON_DIR
    "  -a, --all           every frame and launch, with nothing hidden, folded or cut\n"
    "  -r, --reverse       the innermost frame last, as Python has it\n"
    "      --json          one object\n"
    "      --utc           times in UTC\n" HELP_ON_NO_REDACT;

static void remove_internal_frames(const json_t *threads) {
    size_t index;
    const json_t *thread;
    json_array_foreach (threads, index, thread) {
        json_t *frames = json_object_get(thread, "frames");
        for (size_t i = json_array_size(frames); i-- > 0;)
            if (member_is_set(json_array_get(frames, i), "internal"))
                json_array_remove(frames, i);
    }
}

static bool print_as_json(const struct incident *incident, bool all) {
    auto_free char *problem = NULL;
    json_auto_t *stacks = stacks_read(incident, &problem);
    if (!stacks) {
        complain_of_damage(incident, problem);
        return false;
    }
    json_t *threads = json_object_get(stacks, "threads");
    if (!all)
        remove_internal_frames(threads);
    json_object_set(incident->summary, "threads", threads);
    json_auto_t *trace = trace_read(incident, &problem);
    json_object_set_new(incident->summary, "gpu", report_gpu_json(trace));
    /* No other thread prints there, and jansson writes a token at a time. */
    __fsetlocking(stdout, FSETLOCKING_BYCALLER);
    print_json(incident->summary);
    if (problem)
        complain_of_damage(incident, problem);
    return !problem;
}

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
    report.store = stores.count == 1 ? stores.paths[0] : NULL;
    __attribute__((cleanup(catalog_done))) struct catalog catalog = {0};
    const struct incident *incident = failure_pick(&stores, argv + optind, &catalog);
    return incident && (json ? print_as_json(incident, report.all)
                             : report_print(stdout, incident, &report))
               ? EXIT_SUCCESS
               : EXIT_FAILURE;
}
