#include "collectord/base/diagnostics.h"
#include "collectord/cli/job_choice.h"
#include "collectord/cli/json_output.h"
#include "collectord/cli/page/nodes_page.h"
#include "collectord/cli/page/page_file.h"
#include "collectord/cli/screen.h"
#include "collectord/cli/table.h"
#include "collectord/cli/values.h"
#include "collectord/cli/verdict/verdict_json.h"
#include "collectord/model/codec.h"

static const char help[] =
    "Usage: afterlog nodes [OPTION]...\n"
    "\n"
    "Ranks hosts by the evidence against them: hardware faults, lost ranks, trouble on the node,\n"
    "and programs that fail only there. Root sees all jobs, and a user their own.\n"
    "\n" HELP_ON_DIR HELP_ON_TIMES "  -n COUNT            only the COUNT most suspicious\n"
    "      --html          a page of hosts against time; from a terminal, to afterlog-nodes.html\n"
    "  -o, --output FILE   write that page to this file; - is standard output\n"
    "      --json          one object a line\n"
    "      --no-legend     no heading\n"
    "      --utc           times in UTC\n" HELP_ON_NO_REDACT;

enum {
    OPTION_HTML = OPTION_OF_VERB,
    OPTION_NO_LEGEND,
};

enum field {
    HOST,
    ADVICE,
    JOBS,
    LAST,
    EVIDENCE,
    FIELD_COUNT,
};

struct request {
    struct stores stores;
    struct time_range range;
    uint64_t count_max;
    const char *output;
    bool html;
    bool json;
    bool no_legend;
};

static void print_table(const struct hosts *hosts, bool has_header) {
    static const struct column columns[FIELD_COUNT] = {
        {HOST, "host", "HOST", true, 0},
        {ADVICE, "advice", "ADVICE", true, 0},
        {JOBS, "jobs", "JOBS", false, 0},
        {LAST, "time", "LAST", true, 0},
        {EVIDENCE, "evidence", "EVIDENCE", true, 0},
    };
    struct texts {
        char time[LOCAL_TIME_SIZE];
        char *evidence;
    } *texts = xcalloc(hosts->count, sizeof *texts);
    auto_free struct cell *cells = xcalloc(hosts->count * FIELD_COUNT, sizeof *cells);
    for (size_t i = 0; i < hosts->count; i++) {
        const struct host *host = &hosts->items[i];
        struct cell *row = cells + i * FIELD_COUNT;
        char *evidence = xstrdup("");
        for (size_t j = 0; j < host->evidence_count; j++)
            evidence = reconcat(evidence, evidence, j ? "; " : "", host->evidence[j], NULL);
        texts[i].evidence = evidence;
        row[HOST] = text_cell(true, host->name);
        row[ADVICE] = text_cell(host->advice, host_advice_names[host->advice]);
        row[JOBS] = integer_cell(true, (int64_t)host->job_count);
        row[LAST] = text_cell(host->last_ns, local_time_text(host->last_ns, texts[i].time));
        row[EVIDENCE] = text_cell(*evidence, evidence);
    }
    table_print(&(struct table){columns, FIELD_COUNT, cells, FIELD_COUNT, hosts->count},
                TABLE_ALIGNED, has_header);
    for (size_t i = 0; i < hosts->count; i++)
        free(texts[i].evidence);
    free(texts);
}

static void print_host_json(const struct host *host) {
    json_t *gpus = json_array();
    for (size_t i = 0; i < host->gpu_count; i++) {
        const struct driver_fault *fault = host->gpus[i].fault;
        json_array_append_new(gpus, json_pack("{ss so ss ss}", "device", fault->device, "jobs",
                                              json_count(host->gpus[i].count), "code", fault->code,
                                              "meaning", fault->meaning));
    }
    const struct keyed_value members[] = {
        {"host", json_string(host->name)},
        {"advice", json_stored(host_advice_names[host->advice])},
        {"score", json_count(host->score)},
        {"evidence", host_list_json(&(struct host_list){host->evidence, host->evidence_count})},
        {"gpus", gpus},
        {"jobs", json_count(host->job_count)},
        {"time", host->last_ns ? json_time(host->last_ns) : json_null()},
    };
    json_auto_t *json = json_object_of(members, ARRAY_SIZE(members));
    print_json(json);
}

static bool write_page(FILE *out, const void *hosts) {
    nodes_page_write(out, hosts);
    return true;
}

static int rank_hosts(const struct request *request) {
    __attribute__((cleanup(jobs_done))) struct jobs jobs = {.keeps_lone = true};
    if (!jobs_read(&jobs, &request->stores))
        return EXIT_FAILURE;
    __attribute__((cleanup(job_outcomes_done))) struct job_outcomes outcomes =
        jobs_judge_within(&jobs, &request->stores, &request->range);
    auto_free struct incident_facts *lone = xcalloc(jobs.lone_count + 1, sizeof *lone);
    size_t lone_count = 0;
    for (size_t i = 0; i < jobs.lone_count; i++)
        if (time_range_holds_ns(&request->range, jobs.lone[i].time_ns))
            lone[lone_count++] = jobs.lone[i];
    __attribute__((cleanup(hosts_done))) struct hosts all =
        hosts_weigh(&outcomes, lone, lone_count);
    const struct hosts shown = {all.items, min_size(all.count, request->count_max)};
    if (request->html)
        return page_save(request->output, "nodes", write_page, &shown) ? EXIT_SUCCESS
                                                                       : EXIT_FAILURE;
    for (size_t i = 0; request->json && i < shown.count; i++)
        print_host_json(&shown.items[i]);
    if (!request->json && shown.count)
        print_table(&shown, !request->no_legend);
    else if (!request->json && !all.count)
        complain(jobs.catalog.count ? "no incident matches" : "no incidents");
    return EXIT_SUCCESS;
}

static bool apply_option(struct request *request, int option) {
    if (option == 'S' || option == 'U')
        return time_parse(optarg, option == 'S' ? request->range.since : request->range.until);
    if (option == 'n')
        return option_count("-n", optarg, &request->count_max);
    if (option == OPTION_HTML || option == 'o') {
        request->html = true;
        request->output = optarg ? optarg : request->output;
    }
    request->json |= option == OPTION_JSON;
    request->no_legend |= option == OPTION_NO_LEGEND;
    return true;
}

int verb_nodes(int argc, char **argv) {
    static const struct option options[] = {
        OPTIONS_OF_READERS,
        {"since", required_argument, NULL, 'S'},
        {"until", required_argument, NULL, 'U'},
        {"html", optional_argument, NULL, OPTION_HTML},
        {"output", required_argument, NULL, 'o'},
        {"no-legend", no_argument, NULL, OPTION_NO_LEGEND},
        {"utc", no_argument, NULL, OPTION_UTC},
        {"no-redact", no_argument, NULL, OPTION_NO_REDACT},
        {0},
    };
    struct request request = {.count_max = UINT64_MAX};
    for (int option;
         (option = next_verb_option(argc, argv, ":D:S:U:n:o:h", options, help, &request.stores));)
        if (!apply_option(&request, option))
            return EXIT_USAGE;
    if (request.html && request.json) {
        complain("--json does not go with --html or --output; see --help");
        return EXIT_USAGE;
    }
    /* For `--html nodes.html`. */
    if (request.html && !request.output && optind < argc)
        request.output = argv[optind++];
    return expect_no_arguments(argv + optind) ? rank_hosts(&request) : EXIT_USAGE;
}
