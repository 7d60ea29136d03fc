#include "collectord/base/diagnostics.h"
#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/cli/change.h"
#include "collectord/cli/job_choice.h"
#include "collectord/cli/service.h"
#include "collectord/cli/verbs.h"
#include "collectord/model/amounts.h"
#include "collectord/symbols/late_symbols.h"

static const char help[] =
    "Usage: afterlog symbolize [OPTION]... [ID]\n"
    "\n"
    "Adds functions and lines to the stored stacks of an incident, and of the rest of its job.\n"
    "Debug data is found by build id: in the files given, in /usr/lib/debug, in the program where\n"
    "it ran, and on the servers in $DEBUGINFOD_URLS.\n"
    "\n"
    "  -f, --debug-file FILE\n"
    "                      a debug file or an unstripped copy; may be repeated\n" HELP_ON_STORE;

#define NAMED_MODULES_MAX 3

struct given_file {
    const char *path;
    char *build_id;
};

struct work {
    struct late_symbols symbols;
    struct given_file *given;
    size_t given_count;
    struct string_index seen_ids;
    struct string_index modules;
    size_t lacking_count; /* of those, with no lines */
    char *lacking_names;
    size_t frame_count;
    size_t incident_count;
};

static void work_done(struct work *work) {
    for (size_t i = 0; i < work->given_count; i++)
        free(work->given[i].build_id);
    free(work->given);
    free(work->lacking_names);
    string_index_done(&work->seen_ids);
    string_index_done(&work->modules);
    late_symbols_done(&work->symbols);
}

static void note_frames(struct work *work, const struct stacks *stacks) {
    for (size_t i = 0; i < stacks->thread_count; i++)
        for (size_t j = 0; j < stacks->threads[i].frame_count; j++) {
            const struct stack_frame *frame = stacks->threads[i].frames[j];
            string_index_add(&work->seen_ids, frame->build_id);
            /* Innermost first, so a program's start-up code comes after its lines. */
            if (frame->internal || !*frame->module ||
                string_index_find(&work->modules, frame->module, NULL))
                continue;
            string_index_add(&work->modules, frame->module);
            char *names = work->lacking_names;
            if (!frame->line && work->lacking_count++ < NAMED_MODULES_MAX)
                work->lacking_names =
                    reconcat(names, names ? names : "", names ? ", " : "", path_base(frame->module),
                             *frame->build_id ? "" : " (no build id)", NULL);
        }
}

static bool symbolize(struct work *work, const struct incident *incident) {
    auto_free char *problem = NULL;
    auto_stacks struct stacks *stored = incident_read_stacks(incident, &problem);
    if (!stored) {
        complain_of_damage(incident, problem);
        return false;
    }
    size_t gained = 0;
    auto_stacks struct stacks *stacks = stacks_with_symbols(stored, &work->symbols, &gained);
    note_frames(work, stacks);
    if (gained && !change_stacks(incident, stacks))
        return false;
    work->frame_count += gained;
    work->incident_count += gained > 0;
    return true;
}

/* A verdict compares the ranks' stacks, so one rank with lines would seem to be somewhere else. */
static bool symbolize_with_job(struct work *work, const struct stores *stores,
                               const struct incident *picked) {
    if (!picked->summary->launch)
        return symbolize(work, picked);
    __attribute__((cleanup(jobs_done))) struct jobs jobs = {0};
    struct loader loader = loader_of(stores);
    auto_free char *key = string_printf("0x%lx", picked->summary->launch->key);
    stores_list(stores, "", &jobs.catalog);
    catalog_select_by_text(&jobs.catalog, key, key);
    jobs_sort_out(&jobs, &loader);
    const struct job *job = jobs_find(&jobs, picked->id);
    bool has_succeeded = job || symbolize(work, picked);
    for (size_t i = 0; job && i < job->count; i++)
        has_succeeded &= symbolize(work, job->incidents[i].incident);
    return has_succeeded;
}

static bool conclude(const struct work *work) {
    bool all_fit = true;
    for (size_t i = 0; i < work->given_count; i++)
        if (!string_index_find(&work->seen_ids, work->given[i].build_id, NULL)) {
            complain("%s is of another build or program: no frame has its build id, %s",
                     work->given[i].path, work->given[i].build_id);
            all_fit = false;
        }
    printf("Added symbols to %zu frame%s in %zu incident%s\n", work->frame_count,
           plural(work->frame_count), work->incident_count, plural(work->incident_count));
    fflush(stdout);
    if (work->lacking_count)
        inform("there are still no lines for %s%s", work->lacking_names,
               work->lacking_count > NAMED_MODULES_MAX ? " and more" : "");
    if (work->incident_count)
        service_report_change();
    return all_fit || work->frame_count;
}

int verb_symbolize(int argc, char **argv) {
    static const struct option options[] = {{"dir", required_argument, NULL, 'D'},
                                            {"directory", required_argument, NULL, 'D'},
                                            {"debug-file", required_argument, NULL, 'f'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    struct stores stores = {0};
    __attribute__((cleanup(work_done))) struct work work = {.symbols.files.searches_machine = true};
    while (next_verb_option(argc, argv, ":D:f:h", options, help, &stores)) {
        const char *problem;
        char *build_id = debug_files_add(&work.symbols.files, optarg, &problem);
        if (!build_id) {
            complain("cannot use %s: %s", optarg, problem);
            return EXIT_FAILURE;
        }
        *array_push(work.given, work.given_count) = (struct given_file){optarg, build_id};
    }
    __attribute__((cleanup(catalog_done))) struct catalog catalog = {0};
    const struct incident *picked = failure_pick(&stores, argv + optind, &catalog);
    if (!picked)
        return EXIT_FAILURE;
    if (picked->packed) {
        complain(
            "afterlog changes no archive; unpack %s with `tar xf`, and name that folder with --dir",
            picked->packed->archive);
        return EXIT_FAILURE;
    }
    bool has_succeeded = symbolize_with_job(&work, &stores, picked);
    return (has_succeeded || work.frame_count) && conclude(&work) && has_succeeded ? EXIT_SUCCESS
                                                                                   : EXIT_FAILURE;
}
