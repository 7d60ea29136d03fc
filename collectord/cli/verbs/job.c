#include "collectord/base/diagnostics.h"
#include "collectord/cli/debuginfod.h"
#include "collectord/cli/job_choice.h"
#include "collectord/cli/json_output.h"
#include "collectord/cli/page/page_file.h"
#include "collectord/cli/page/verdict_page.h"
#include "collectord/cli/screen.h"
#include "collectord/cli/times.h"
#include "collectord/cli/verbs.h"
#include "collectord/cli/verdict/verdict_json.h"
#include "collectord/cli/verdict/verdict_report.h"

static const char help[] =
    "Usage: afterlog job [OPTION]... [JOB]\n"
    "\n"
    "Prints the verdict on a job: the rank that caused its failure or that the others wait for,\n"
    "why, and where the others were.\n" HELP_ON_JOB "\n" HELP_ON_DIR
    "      --html          one self-contained page; from a terminal, to afterlog-job-JOB.html\n"
    "  -o, --output FILE   write that page to this file; - is standard output\n"
    "      --json          one object\n"
    "      --utc           times in UTC\n" HELP_ON_NO_REDACT;

enum {
    OPTION_HTML = OPTION_OF_VERB,
};

/* For `--html report.html`. Removes such an operand, and returns it or NULL. */
static const char *take_page_operand(const struct jobs *jobs, char **operands) {
    for (; *operands; operands++) {
        const char *operand = *operands;
        const char *suffix = strrchr(operand, '.');
        if (!suffix || strcmp(suffix, PAGE_SUFFIX) != 0 || jobs_find(jobs, operand))
            continue;
        for (; *operands; operands++)
            operands[0] = operands[1];
        return operand;
    }
    return NULL;
}

static bool write_page(FILE *out, const void *verdict) {
    verdict_page_write(out, verdict);
    return true;
}

int verb_job(int argc, char **argv) {
    static const struct option options[] = {
        OPTIONS_OF_READERS,
        {"html", optional_argument, NULL, OPTION_HTML},
        {"output", required_argument, NULL, 'o'},
        {"utc", no_argument, NULL, OPTION_UTC},
        {"no-redact", no_argument, NULL, OPTION_NO_REDACT},
        {0},
    };
    struct stores stores = {0};
    bool json = false;
    bool html = false;
    const char *output = NULL;
    for (int option; (option = next_option(argc, argv, ":D:o:h", options)) != -1;) {
        if (option == 'h')
            return fputs(help, stdout) < 0;
        if (option == OPTION_NO_REDACT)
            redaction_turn_off();
        if (option == '?' || (option == 'D' && !stores_add(&stores, optarg)))
            return EXIT_USAGE;
        if (option == OPTION_UTC)
            time_use_utc();
        if (option == OPTION_HTML || option == 'o') {
            html = true;
            output = optarg ? optarg : output;
        }
        json |= option == OPTION_JSON;
    }
    if (html && json) {
        complain("--json does not go with --html or --output; see --help");
        return EXIT_USAGE;
    }
    debuginfod_use_if_set();
    __attribute__((cleanup(jobs_done))) struct jobs jobs = {0};
    bool may_name_page = html && !output && argv[optind];
    if (may_name_page ? !jobs_read(&jobs, &stores) : !jobs_read_one(&jobs, &stores, argv[optind]))
        return EXIT_FAILURE;
    if (html && !output)
        output = take_page_operand(&jobs, argv + optind);
    const struct job *job = jobs_pick(&jobs, argv + optind);
    if (!job)
        return EXIT_FAILURE;
    struct loader loader = loader_of(&stores);
    jobs_load_ranks(&jobs, job, &loader);
    __attribute__((cleanup(verdict_done))) struct verdict verdict;
    verdict_judge(&verdict, job);
    auto_free char *subject = concat("job-", job->name, NULL);
    if (html)
        return page_save(output, subject, write_page, &verdict) ? EXIT_SUCCESS : EXIT_FAILURE;
    json_auto_t *object = json ? verdict_json(&verdict) : NULL;
    if (json)
        print_json(object);
    else
        verdict_print(
            stdout, &verdict, &jobs,
            &(struct report_options){.store = stores.count == 1 ? stores.paths[0] : NULL});
    return EXIT_SUCCESS;
}
