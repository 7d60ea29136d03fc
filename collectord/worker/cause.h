/* Decides why there is an incident, saying no more than is known. */
#pragma once

#include "collectord/worker/death.h"
#include "config/reasons.h"
#include "shm/format/segment.h"

struct cause {
    enum reason reason; /* REASON_NONE: this is no incident */
    int signal;         /* 0: none */
    int exit_code;      /* -1: none */
    bool inferred;
    bool is_early_exit;
    bool is_stopped;
    /* The fault's signal was blocked, since nothing else could have kept it from the client. */
    bool was_blocked;
    bool uses_evidence;
    /* The evidence is of a signal that a handler of the program's took, and not of the end. */
    bool evidence_is_earlier;
    bool needs_records;  /* a process without records is a helper, and no incident */
    bool needs_life;     /* there is no incident if the process has died meanwhile */
    const char *message; /* for a cause without evidence */
    const char *note;
};

struct cause cause_of_evidence(const struct evidence *evidence);

/* For a process that ended without reporting it. `provisional` may be NULL. */
struct cause cause_of_death(const struct death *death, const struct segment_header *header,
                            const struct evidence *provisional);

/* For a process that did not come to the client's exit handler. The cause then points into `final`.
 */
void cause_add_loader_error(struct cause *cause, const struct evidence *final);

/* True for the ends that a launcher gives the other ranks once one has failed. */
bool cause_is_clearing_up(const struct cause *cause);

bool evidence_shows_overflow(const struct evidence *evidence);
/* "SEGV_MAPERR", and "address not mapped". NULL for a code that says nothing more. */
const char *signal_code_name(int signal, int code, const char **meaning);

/* Of a process that is stored only for its trace. */
bool cause_is_clean_exit(const struct cause *cause);
