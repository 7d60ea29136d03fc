/* Runs `afterlog slurm …` of the plugin's own installation, for a bounded time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define HELPER "afterlog", "slurm"

struct helper {
    const char *const *arguments; /* they start with HELPER, and end with NULL */
    char *const *environment; /* it gets none of the dynamic linker's variables but LD_PRELOAD */
    int timeout_ms;
    bool keeps_stderr;
    char *output; /* gets its stdout and a NUL; may be NULL */
    size_t output_size;
};

/* True if it has ended with status 0 in time, and all of its output fitted. */
bool helper_run(const struct helper *helper);
