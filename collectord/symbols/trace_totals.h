/* A private copy of a segment's traced names and their totals. */
#pragma once

#include "collectord/base/memory.h"
#include "shm/format/trace.h"
#include "shm/read/history.h"

struct traced_name {
    enum trace_type type;
    struct trace_counts counts;
    char *text; /* NULL: the id is unused */
    bool is_demangled;
};

struct trace_totals {
    struct traced_name *names; /* by id */
    size_t count;
    char message[TRACE_NAME_LENGTH_MAX + 256];
};

/* Call it after copying the rings, so that every event finds its name. Names that it has stay. */
void trace_totals_read(struct trace_totals *totals, const struct segment_reader *reader);
void trace_totals_done(struct trace_totals *totals);

/* NULL if there is none. */
const struct traced_name *trace_totals_find(struct trace_totals *totals, uint32_t id);

/* Gives an event its name and its text, valid until the next. Leaves other records as they are. */
void trace_totals_describe(struct trace_totals *totals, const struct clock_scale *scale,
                           struct history_record *record);
