/* A trace event as a record of an incident's log. docs/formats.md is the specification. */
#pragma once

#include "collectord/model/format.h"
#include "shm/base/text.h"
#include "shm/format/trace.h"

struct trace_line {
    enum trace_verb verb;
    const char *name;
    size_t name_length;
    int result;
    int device;
    uint64_t stream;
    uint64_t launch;
    int64_t start_ns;
    uint64_t duration_ns;
    uint64_t bytes;
};

/* "trace.api", and its last word. NULL for what is no single type. */
const char *trace_component(enum trace_type type);
const char *trace_type_name(enum trace_type type);

void trace_line_format(struct text *out, const struct trace_line *line);

/* The name of its type if the record is an event, and else NULL. */
const char *record_trace_type(const struct log_record *record);
/* The name then points into the message. False if that is no event's. */
bool trace_line_parse(const char *message, struct trace_line *out);
