#include "collectord/cli/job_choice.h"

#include "collectord/analysis/failure.h"
#include "collectord/base/diagnostics.h"
#include "collectord/base/memory.h"
#include "collectord/cli/progress.h"
#include "collectord/cli/values.h"
#include "shm/job/launch.h"

static bool list_all(const void *stores, struct catalog *catalog) {
    return stores_list(stores, "", catalog);
}

struct loader loader_of(const struct stores *stores) {
    return (struct loader){list_all, stores, progress_for, complain_of_damage};
}

bool jobs_read(struct jobs *jobs, const struct stores *stores) {
    struct loader loader = loader_of(stores);
    if (!list_all(stores, &jobs->catalog))
        return false;
    jobs_sort_out(jobs, &loader);
    return true;
}

bool jobs_read_one(struct jobs *jobs, const struct stores *stores, const char *name) {
    struct loader loader = loader_of(stores);
    if (!list_all(stores, &jobs->catalog))
        return false;
    catalog_select_job(&jobs->catalog, name);
    jobs_sort_out(jobs, &loader);
    return true;
}

static bool is_within_range(const struct job *job, const void *range) {
    return time_range_holds_ns(range, job->time_ns);
}

struct job_outcomes jobs_judge_within(struct jobs *jobs, const struct stores *stores,
                                      const struct time_range *range) {
    struct loader loader = loader_of(stores);
    return jobs_judge(jobs, &loader, is_within_range, range);
}

const struct job *jobs_pick(const struct jobs *jobs, char **arguments) {
    const char *name = arguments[0];
    if (name && arguments[1]) {
        complain("expected one job; see --help");
        return NULL;
    }
    const struct job *job = jobs_find(jobs, name);
    if (!job && name)
        complain("no incident is of a job '%s'; `afterlog list -F job` names those that have one",
                 name);
    else if (!job)
        complain("no incident is of a job");
    else if (job->size > JOB_SIZE_MAX)
        complain("job %s has %zu ranks, and the limit is %d", job->name, job->size, JOB_SIZE_MAX);
    return job && job->size <= JOB_SIZE_MAX ? job : NULL;
}

const struct incident *failure_pick(const struct stores *stores, char **arguments,
                                    struct catalog *catalog) {
    struct loader loader = loader_of(stores);
    const struct incident *picked = stores_pick(stores, arguments, catalog);
    return picked && !arguments[0] ? failure_of_newest(&loader, catalog) : picked;
}

/* Parses the short form, "0-3,8". */
static bool rank_choice_add(struct rank_choice *choice, const char *text) {
    auto_free char *copy = xstrdup(text);
    for (char *rest = copy; rest;) {
        char *last = strsep(&rest, ",");
        const char *first = strsep(&last, "-");
        struct rank_range range = {rank_parse(first), rank_parse(last ? last : first)};
        if (range.first < 0 || range.last < range.first) {
            complain("--rank '%s': expected ranks and rising ranges, such as 0-3,8", text);
            return false;
        }
        *array_push(choice->ranges, choice->count) = range;
    }
    return true;
}

bool rank_choice_holds(const struct rank_choice *choice, int32_t rank) {
    for (size_t i = 0; i < choice->count; i++)
        if (rank >= choice->ranges[i].first && rank <= choice->ranges[i].last)
            return true;
    return !choice->count;
}

bool job_choice_apply_option(struct job_choice *choice, int option) {
    if (option == OPTION_RANK)
        return rank_choice_add(&choice->ranks, optarg);
    choice->is_of_job = true;
    choice->name = optarg;
    return true;
}

bool job_choice_finish(struct job_choice *choice, char **operands) {
    if (!choice->is_of_job) {
        if (choice->ranks.count)
            complain("--rank needs --job; see --help");
        return !choice->ranks.count;
    }
    if (!choice->name && *operands)
        choice->name = *operands++;
    return expect_no_arguments(operands);
}

const struct job *job_choice_pick(const struct job_choice *choice, const struct stores *stores,
                                  struct jobs *jobs) {
    return jobs_read_one(jobs, stores, choice->name)
               ? jobs_pick(jobs, (char *[]){choice->name, NULL})
               : NULL;
}

void job_choice_done(struct job_choice *choice) {
    free(choice->ranks.ranges);
    *choice = (struct job_choice){0};
}
