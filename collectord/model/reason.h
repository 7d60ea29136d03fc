/* What each reason for an incident means to retention, to a report and to a verdict. */
#pragma once

#include <stdbool.h>

#include "config/reasons.h"

/* Retention removes the less severe first. */
enum severity {
    SEVERITY_HARMLESS, /* the process went on, or ended well */
    SEVERITY_PEER,
    SEVERITY_STOPPED, /* from outside, or for no known cause */
    SEVERITY_FAILED,
};

struct reason_traits {
    bool is_end;     /* always; whether a peer ended is in its summary's `end` */
    bool is_routine; /* a healthy program has these too */
    enum severity severity;
    /* A report is of the heaviest: a fault explains more than the deaths that follow it, and those
     * more than an earlier error. */
    int weight;
};

/* REASON_NONE, which only a later release knows, has those of REASON_UNKNOWN. The names are
 * reason_names[], which the settings share. */
const struct reason_traits *reason_traits(enum reason reason);
