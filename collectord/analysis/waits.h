/* Who waits for whom at one moment, across all groups and libraries. */
#pragma once

#include "collectord/analysis/job.h"
#include "collectord/analysis/members.h"

/* One call that a rank has long been waiting for. */
struct wait {
    struct rank_call call;               /* its name is NULL where only the counts show it */
    const struct membership *membership; /* or NULL */
    int64_t ns;
    int32_t peer; /* the job's rank that holds it up most; negative: none is known */
    /* A collective that `peer` has not entered, or a message that it has not sent or asked for. */
    bool is_unmatched;
};

struct rank_waits {
    const struct incident_facts *facts; /* the newest with calls, or NULL */
    struct wait *items;                 /* the most telling first */
    size_t count;
    int64_t idle_ns;    /* since a call last finished */
    bool is_long;       /* against its own earlier waits, or ended by a timeout */
    bool is_elsewhere;  /* its calls run by themselves, and its stack is outside their library */
    bool is_awaited;    /* by a long wait, directly or through others */
    bool is_idle;       /* for as long as a wait must last to count */
    bool is_unrecorded; /* idle inside a library, in a call that is not recorded */
};

struct waits {
    struct rank_waits *ranks;
    size_t size;
    struct memberships memberships;
    bool has_calls;
    bool has_long;
    bool has_unrecorded;
};

/* The job's ranks and their endings must be indexed. */
struct waits *waits_new(const struct job *job, enum moment moment);
void waits_free(struct waits *waits);

/* Whether the stacks may name a rank: not where the calls show that the job makes progress. */
static inline bool waits_leave_it_to_stacks(const struct waits *waits) {
    return !waits->has_calls || waits->has_long || waits->has_unrecorded;
}

/*
 * False if a rank has a failure of its own, or was stopped. One that gave up in a long wait, as by
 * the program's own watchdog, has not. Nor, if `allows_doubt`, has one that failed inside a
 * library.
 */
bool waits_may_explain(const struct job *job, enum moment moment, bool allows_doubt);
