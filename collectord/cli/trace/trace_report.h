/* The tables of `afterlog trace`. */
#pragma once

#include "collectord/cli/table.h"
#include "collectord/store/reader.h"

struct trace_report {
    bool has_only_calls; /* may be combined with has_only_kernels */
    bool has_only_kernels;
    bool has_only_computing;
    const char *steps; /* a number, a span's name, or NULL */
    enum table_format format;
    bool omits_header;
    const char *source; /* the incident's id or the job's name */
};

/* The incidents are of distinct processes. Says what is wrong when it returns false. */
bool trace_report_print(const struct trace_report *report, struct incident *const *incidents,
                        size_t count);
