#include "collectord/cli/trace/trace_report.h"

#include "collectord/base/diagnostics.h"
#include "collectord/base/memory.h"
#include "collectord/cli/stores.h"
#include "collectord/cli/trace/trace_sums.h"

#define NS_PER_US 1000.0

enum {
    TYPE,
    NAME,
    COUNT,
    GPU_US,
    CPU_US,
    CPU_PERCENT,
    TOTAL_US,
    GB_PER_S,
    BYTES,
    BYTES_PER_CALL,
    FAILURES,
    SOURCE, /* tells apart the runs that were appended to one file */
    ROW_LENGTH,
};

static const struct column timing_columns[] = {
    {TYPE, "type", "Type", true, 0},
    {NAME, "name", "Name", true, 0},
    {COUNT, "count", "Count", false, 2},
    {GPU_US, "gpu_us", "GPU us", false, 1},
    {CPU_US, "cpu_us", "CPU us", false, 1},
    {CPU_PERCENT, "cpu_percent", "CPU %", false, 1},
    {TOTAL_US, "total_us", "Total us", false, 1},
    {GB_PER_S, "gb_per_s", "GB/s", false, 2},
    {BYTES, "bytes", "Bytes", false, 0},
    {BYTES_PER_CALL, "bytes_per_call", "Bytes/call", false, 0},
    {FAILURES, "failures", NULL, false, 2},
    {SOURCE, "source", NULL, true, 0},
};

static const struct column counting_columns[] = {
    {TYPE, "type", NULL, true, 0},       {NAME, "name", "Name", true, 0},
    {COUNT, "count", "Count", false, 2}, {FAILURES, "failures", "Failed", false, 2},
    {SOURCE, "source", NULL, true, 0},
};

static struct cell ratio_cell(bool is_known, double above, double below) {
    return is_known && below > 0 ? (struct cell){CELL_REAL, .real = above / below}
                                 : (struct cell){0};
}

/* `steps` of 0 leaves the total undivided. */
static struct cell per_step_cell(uint64_t total, uint64_t steps) {
    return steps ? ratio_cell(true, (double)total, (double)steps)
                 : integer_cell(true, (int64_t)total);
}

static void fill_row(struct cell *row, const struct trace_sum *sum, uint64_t steps,
                     const char *source) {
    double per_us = NS_PER_US * (double)(steps ? steps : 1);
    double cpu_ns = (double)sum->cpu_ns;
    double gpu_ns = (double)sum->gpu_ns;
    double bytes = (double)sum->bytes;
    row[TYPE] = text_cell(true, sum->type);
    row[NAME] = text_cell(true, sum->name);
    row[COUNT] = per_step_cell(sum->count, steps);
    row[GPU_US] = ratio_cell(sum->gpu_ns, gpu_ns, per_us);
    row[CPU_US] = ratio_cell(true, cpu_ns, per_us);
    row[CPU_PERCENT] = ratio_cell(true, 100 * cpu_ns, cpu_ns + gpu_ns);
    row[TOTAL_US] = ratio_cell(true, cpu_ns + gpu_ns, per_us);
    row[GB_PER_S] = ratio_cell(sum->bytes, bytes, gpu_ns);
    row[BYTES] = sum->bytes ? per_step_cell(sum->bytes, steps) : (struct cell){0};
    row[BYTES_PER_CALL] = ratio_cell(sum->bytes, bytes, (double)sum->completions);
    row[FAILURES] = per_step_cell(sum->failures, steps);
    row[SOURCE] = text_cell(true, source);
}

static bool add_up(struct trace_sums *sums, struct incident *const *incidents, size_t count) {
    bool is_whole = true;
    for (size_t i = 0; i < count; i++) {
        auto_free char *problem = NULL;
        auto_trace struct trace *trace =
            incident_load(incidents[i]) ? incident_read_trace(incidents[i], &problem) : NULL;
        if (trace)
            trace_sums_add(sums, trace);
        else
            complain_of_damage(incidents[i], problem ? problem : "it has lost its trace");
        is_whole &= trace != NULL;
        incident_unload(incidents[i]);
    }
    return is_whole;
}

/* The ranks of a job take their steps together. 0, after saying so, if there are none. */
static uint64_t count_steps(const struct trace_sums *sums, const char *steps) {
    const char *escaped = stored_text(steps);
    const struct trace_sum *span = *steps ? trace_sums_find(sums, "span", escaped) : NULL;
    stored_text_free(escaped);
    uint64_t count = span                                 ? span->most_in_one_process
                     : steps[strspn(steps, "0123456789")] ? 0
                                                          : strtoull(steps, NULL, 10);
    if (!count)
        complain("--per-step '%s': expected a number from 1, or the name of a traced span", steps);
    return count;
}

static int compare_names(const void *left, const void *right) {
    const struct trace_sum *a = left;
    const struct trace_sum *b = right;
    int order = strcmp(a->type, b->type);
    return order ? order : strcmp(a->name, b->name);
}

static int compare_times(const void *left, const void *right) {
    const struct trace_sum *a = left;
    const struct trace_sum *b = right;
    int order = COMPARE(b->cpu_ns + b->gpu_ns, a->cpu_ns + a->gpu_ns);
    return order ? order : compare_names(a, b);
}

static bool is_counting(const struct trace_report *report) {
    return report->has_only_calls || report->has_only_kernels;
}

static bool is_wanted(const struct trace_report *report, const struct trace_sum *sum) {
    if (strcmp(sum->type, "api") == 0 && report->has_only_calls)
        return !report->has_only_computing || call_computes(sum->name);
    return !is_counting(report) || (report->has_only_kernels && strcmp(sum->type, "kernel") == 0);
}

static void mention_untimed(const struct trace_sums *sums) {
    uint64_t untimed = 0;
    for (const struct trace_sum *sum = sums->items; sum < sums->items + sums->count; sum++)
        if (strcmp(sum->type, "kernel") == 0 || strcmp(sum->type, "copy") == 0)
            untimed += sum->count - min_size(sum->count, sum->completions + sum->failures);
    fflush(stdout);
    if (untimed)
        inform("GPU times and bytes leave out %lu launch%s whose end was not seen", untimed,
               untimed == 1 ? "" : "es");
}

bool trace_report_print(const struct trace_report *report, struct incident *const *incidents,
                        size_t count) {
    __attribute__((cleanup(trace_sums_done))) struct trace_sums sums = {0};
    bool is_whole = add_up(&sums, incidents, count);
    uint64_t steps = report->steps ? count_steps(&sums, report->steps) : 0;
    if ((report->steps && !steps) || (!is_whole && !sums.count))
        return false;
    if (sums.count)
        qsort(sums.items, sums.count, sizeof *sums.items,
              is_counting(report) ? compare_names : compare_times);
    auto_free struct cell *cells = xcalloc(sums.count * ROW_LENGTH, sizeof *cells);
    struct table table = {is_counting(report) ? counting_columns : timing_columns,
                          is_counting(report) ? ARRAY_SIZE(counting_columns)
                                              : ARRAY_SIZE(timing_columns),
                          cells, ROW_LENGTH, 0};
    for (size_t i = 0; i < sums.count; i++)
        if (is_wanted(report, &sums.items[i]))
            fill_row(cells + table.row_count++ * ROW_LENGTH, &sums.items[i], steps, report->source);
    table_print(&table, report->format, !report->omits_header);
    if (!is_counting(report))
        mention_untimed(&sums);
    return is_whole;
}
