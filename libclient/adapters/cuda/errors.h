/* What CUDA's error codes mean. The runtime and the driver number theirs alike. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct failure {
    int code;
    bool is_of_runtime;
    size_t bytes; /* of the GPU's memory that it asked for, or 0 */
};

/* The context is lost, and every later call repeats the error. */
bool error_is_fatal(int code);

/* An answer rather than a failure, whichever call gives it. */
bool error_is_benign(int code);

/* Tells afterlog_trace_failure() its name and meaning. */
void error_tell(const char *call, struct failure failure, bool as_fatal);
