/* The report on one incident: cause, source, stack, last records. */
#pragma once

#include "collectord/cli/screen.h"
#include "collectord/store/reader.h"

struct report_options {
    bool all;            /* hide, fold and cut nothing */
    bool reverse;        /* innermost frame last */
    bool is_brief;       /* fewer frames */
    bool is_for_job_log; /* leave out the stdout that a script had redirected */
    const char *store;   /* to name in the hint at the end, or NULL */
};

/* Prints what can be read. Returns false, after saying so, if some of the incident is damaged. */
bool report_print(FILE *out, const struct incident *incident, const struct report_options *options);

/* A screen that cuts lines and leaves out blank ones as the terminal requires. */
struct screen report_screen(FILE *out);
/* As incident_read_thread(), for the thread that failed, else the one in MPI, else the main one. */
struct stacks *report_read_thread(const struct incident *incident, char **problem);
/* Cause, source, one stack and last records, as part of a page that needs `lines_below` more. */
void report_briefly(struct screen *screen, const struct incident *incident,
                    const struct report_options *options, size_t records_max, size_t lines_below);
