#include "collectord/analysis/outcomes.h"
#include "collectord/base/diagnostics.h"
#include "collectord/base/string_index.h"
#include "collectord/cli/job_choice.h"
#include "collectord/cli/json_output.h"
#include "collectord/cli/listing.h"
#include "collectord/cli/screen.h"
#include "collectord/cli/verdict/verdict_json.h"
#include "collectord/model/codec.h"
#include "shm/job/launch.h"

static const char help[] =
    "Usage: afterlog jobs [OPTION]... [MATCH]...\n"
    "\n"
    "Lists the jobs that have incidents, oldest first, each with its verdict. Then it counts "
    "those\n"
    "that failed alike. A MATCH is a job's number, a program's name or path, or FIELD=VALUE.\n"
    "Matches on one field are alternatives; matches on different fields must all hold.\n"
    "Fields: job allocation time uid cause suspects suspect_hosts advice summary program host\n"
    "\n" HELP_ON_LISTING;

#define RANKS_WIDTH 12
#define COUNTED_MAX 10
#define NAMED_JOBS_MAX 3

enum field {
    JOB,
    ALLOCATION,
    TIME,
    UID,
    CAUSE,
    SUSPECTS,
    SUSPECT_HOSTS,
    ADVICE,
    SUMMARY,
    PROGRAM,
    HOST, /* any with an incident of the job */
    FIELD_COUNT,
};

static const struct column columns[FIELD_COUNT] = {
    {JOB, "job", "JOB", true, 0},
    {ALLOCATION, "allocation", "ALLOCATION", true, 0},
    {TIME, "time", "TIME", true, 0},
    {UID, "uid", "UID", true, 0},
    {CAUSE, "cause", "CAUSE", true, 0},
    {SUSPECTS, "suspects", "RANKS", true, 0},
    {SUSPECT_HOSTS, "suspect_hosts", "HOSTS", true, 0},
    {ADVICE, "advice", "ADVICE", true, 0},
    {SUMMARY, "summary", "VERDICT", true, 0},
    {PROGRAM, "program", NULL, true, 0},
    {HOST, "host", NULL, true, 0},
};

struct row {
    const struct job_outcome *outcome;
    size_t failure; /* the number of its kind */
    char time[LOCAL_TIME_SIZE];
    char *suspects;
    char *hosts;
};

static void fill_cells(struct cell *cells, struct row *row, bool is_for_people) {
    const struct job_outcome *outcome = row->outcome;
    const struct job *job = outcome->job;
    struct text stored = text_over(row->time, sizeof row->time);
    if (is_for_people)
        local_time_text(job->time_ns, row->time);
    else
        text_append_time(&stored, job->time_ns);
    row->suspects = rank_list_text(&outcome->suspects, RANKS_WIDTH);
    row->hosts = host_list_text(&outcome->suspect_hosts);
    cells[JOB] = text_cell(true, job->name);
    cells[ALLOCATION] =
        text_cell(*job->incidents->launch.allocation, job->incidents->launch.allocation);
    cells[TIME] = text_cell(true, row->time);
    cells[UID] = integer_cell(true, job->incidents->incident->uid);
    cells[CAUSE] = text_cell(true, cause_name(outcome->cause));
    cells[SUSPECTS] = text_cell(outcome->suspects.count, row->suspects);
    cells[SUSPECT_HOSTS] = text_cell(outcome->suspect_hosts.count, row->hosts);
    cells[ADVICE] = text_cell(outcome->advice, advice_names[outcome->advice]);
    cells[SUMMARY] = text_cell(true, outcome->headline);
    cells[PROGRAM] = text_cell(true, outcome->program);
    cells[HOST] = text_cell(true, (outcome->focus ?: job->incidents)->host);
}

static void row_done(struct row *row) {
    free(row->suspects);
    free(row->hosts);
}

static bool is_of_program(const char *program, const char *name) {
    auto_free char *resolved = strchr(name, '/') ? realpath(name, NULL) : NULL;
    return strcmp(program, name) == 0 || strcmp(path_base(program), name) == 0 ||
           (resolved && strcmp(program, resolved) == 0);
}

static bool match_holds(const struct match *match, const void *item) {
    const struct job_outcome *outcome = item;
    const struct job *job = outcome->job;
    const char *value = match->value;
    bool holds = false;
    switch (match->field) {
    case PROGRAM_FIELD:
        return is_of_program(outcome->program, value) || job_is_named(job, value);
    case PROGRAM:
        return is_of_program(outcome->program, value);
    case JOB:
        /* An array's number means all its tasks. */
        return job_is_named(job, value) ||
               (starts_with(job->name, value) && job->name[strlen(value)] == '_');
    case HOST:
        for (size_t i = 0; i < job->count; i++)
            holds |= strcasecmp(job->incidents[i].host, value) == 0;
        __attribute__((fallthrough));
    case SUSPECT_HOSTS:
        for (size_t i = 0; i < outcome->suspect_hosts.count; i++)
            holds |= strcasecmp(outcome->suspect_hosts.names[i], value) == 0;
        return holds;
    case SUSPECTS:
        for (size_t i = 0; i < outcome->suspects.count; i++)
            holds |= outcome->suspects.ranks[i] == rank_parse(value);
        return holds;
    default:
        break;
    }
    __attribute__((cleanup(row_done))) struct row row = {.outcome = outcome};
    struct cell cells[FIELD_COUNT];
    fill_cells(cells, &row, false);
    return cell_equals(&cells[match->field], value);
}

static void print_row_json(const struct row *row, size_t alike_count) {
    const struct job_outcome *outcome = row->outcome;
    const struct job *job = outcome->job;
    const struct incident_facts *any = &job->incidents[job->count - 1];
    const struct keyed_value members[] = {
        {"job", json_stored(any->job)},
        {"time", json_time(job->time_ns)},
        {"cause", json_string(cause_name(outcome->cause))},
        {"suspects", rank_list_json(&outcome->suspects)},
        {"suspect_hosts", host_list_json(&outcome->suspect_hosts)},
        {"summary", json_string(outcome->headline)},
        {"step", json_stored(any->launch.step)},
        {"allocation", json_stored(any->launch.allocation)},
        {"uid", json_integer(any->incident->uid)},
        {"program", json_stored(outcome->program)},
        {"confidence", json_stored(confidence_names[outcome->confidence])},
        {"advice", json_stored(advice_names[outcome->advice])},
        {"alike", json_count(alike_count)},
        {"id", json_string((outcome->focus ?: any)->incident->id)},
    };
    json_auto_t *json = json_object_of(members, ARRAY_SIZE(members));
    print_json(json);
}

static void print_kind(struct screen *screen, const struct row *rows, size_t count, size_t failure,
                       size_t alike_count) {
    size_t named = 0;
    for (size_t i = 0; i < count && named < NAMED_JOBS_MAX; i++) {
        if (rows[i].failure != failure)
            continue;
        if (!named)
            screen_printf(screen, STYLE_PLAIN, "%6zu  %s", alike_count, rows[i].outcome->failure);
        screen_printf(screen, STYLE_FAINT, "%s%s", named++ ? ", " : "; jobs ",
                      rows[i].outcome->job->name);
    }
    screen_put(screen, STYLE_FAINT, alike_count > named ? ", ..." : "");
    screen_end_line(screen);
}

/* The commonest first. It uses the counts up. */
static void print_alike(const struct row *rows, size_t count, size_t *counts, size_t kind_count) {
    struct screen screen = screen_on(stdout);
    for (size_t shown = 0; shown < COUNTED_MAX; shown++) {
        size_t most = 0;
        for (size_t i = 1; i < kind_count; i++)
            most = counts[i] > counts[most] ? i : most;
        if (counts[most] < 2)
            return;
        if (!shown) {
            screen_end_line(&screen);
            screen_put(&screen, STYLE_STRONG, "Jobs that failed alike");
            screen_end_line(&screen);
        }
        print_kind(&screen, rows, count, most, counts[most]);
        counts[most] = 0;
    }
}

static void print_rows(const struct listing *listing, struct row *rows, size_t count) {
    __attribute__((cleanup(string_index_done))) struct string_index failures = {0};
    auto_free size_t *counts = xcalloc(count, sizeof *counts);
    auto_free struct cell *cells = xcalloc(count * FIELD_COUNT, sizeof *cells);
    /* mpirun's own name for a job is none that its user has seen. */
    struct column shown[FIELD_COUNT];
    memcpy(shown, columns, sizeof shown);
    shown[ALLOCATION].title = NULL;
    for (size_t i = 0; i < count; i++) {
        const struct job *job = rows[i].outcome->job;
        if (!starts_with(job->name, job->incidents->launch.allocation))
            shown[ALLOCATION] = columns[ALLOCATION];
        enum cause cause = rows[i].outcome->cause;
        rows[i].failure = string_index_add(&failures, rows[i].outcome->failure);
        counts[rows[i].failure] += cause != CAUSE_NONE && cause != CAUSE_REQUEST;
        fill_cells(cells + i * FIELD_COUNT, &rows[i], listing->field == NO_FIELD);
    }
    const struct table table = {shown, FIELD_COUNT, cells, FIELD_COUNT, count};
    if (listing->field != NO_FIELD) {
        table_print_distinct(&table, listing->field);
    } else if (listing->json) {
        for (size_t i = 0; i < count; i++)
            print_row_json(&rows[i], counts[rows[i].failure]);
    } else {
        table_print(&table, TABLE_ALIGNED, !listing->no_legend);
        if (!listing->no_legend)
            print_alike(rows, count, counts, failures.count);
    }
    for (size_t i = 0; i < count; i++)
        row_done(&rows[i]);
}

int verb_jobs(int argc, char **argv) {
    __attribute__((cleanup(listing_done))) struct listing listing = {
        .columns = columns, .column_count = FIELD_COUNT, .number_field = JOB};
    if (!listing_parse(&listing, argc, argv, help))
        return EXIT_USAGE;
    __attribute__((cleanup(jobs_done))) struct jobs jobs = {0};
    if (!jobs_read(&jobs, &listing.stores))
        return EXIT_FAILURE;
    __attribute__((cleanup(job_outcomes_done))) struct job_outcomes outcomes =
        jobs_judge_within(&jobs, &listing.stores, &listing.range);
    auto_free struct row *rows = xcalloc(outcomes.count + 1, sizeof *rows);
    size_t count = 0;
    for (size_t i = outcomes.count; i-- > 0 && count < listing.newest;)
        if (listing_matches(&listing, match_holds, &outcomes.items[i]))
            rows[count++].outcome = &outcomes.items[i];
    for (size_t i = 0; !listing.reverse && i < count / 2; i++) {
        struct row newer = rows[i];
        rows[i] = rows[count - 1 - i];
        rows[count - 1 - i] = newer;
    }
    if (count)
        print_rows(&listing, rows, count);
    else if (listing.field == NO_FIELD && !listing.json && !listing.quiet)
        complain(jobs.count ? "no job matches" : "no incident is of a job");
    return EXIT_SUCCESS;
}
