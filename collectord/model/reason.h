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

/* The higher, the less likely a rank's end is to be an answer to something else. */
enum suspicion {
    SUSPICION_NONE,
    SUSPICION_TERMINATED, /* asked to end, as a launcher and a time limit do */
    SUSPICION_VANISHED,   /* killed with the rest of its host */
    SUSPICION_GAVE_UP,    /* by abort, exception or exit, as a rank does that has lost a peer */
    SUSPICION_STRUCK,     /* it alone was killed or terminated */
    SUSPICION_FAULT,
};

struct reason_traits {
    bool is_end;     /* always; whether a peer ended is in its summary's `end` */
    bool is_routine; /* a healthy program has these too */
    enum severity severity;
    /* A report is of the heaviest: a fault explains more than the deaths that follow it, and those
     * more than an earlier error. */
    int weight;
    enum suspicion suspicion; /* before the signal and the exit code are looked at */
};

/* REASON_NONE, which only a later release knows, has those of REASON_UNKNOWN. The names are
 * reason_names[], which the settings share. */
const struct reason_traits *reason_traits(enum reason reason);
