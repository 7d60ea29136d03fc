/* A job's facts: all that the rules go by. Nothing here reads a file; jobs.h does that. */
#pragma once

#include "collectord/analysis/facts.h"

#define JOB_SIZE_MAX (1 << 20)

/* The two times at which a job's ranks are compared. */
enum moment {
    MOMENT_HANG, /* when a hang or a dump was saved */
    MOMENT_END,
    MOMENT_COUNT,
};

/* The higher, the less likely a rank's end is to be an answer to something else. */
enum suspicion {
    SUSPICION_NONE,
    SUSPICION_TERMINATED, /* asked to end, as a launcher and a time limit do */
    SUSPICION_VANISHED,   /* killed, perhaps with the whole job */
    SUSPICION_LEFT,       /* exited with code 0, which does harm only if others needed it */
    SUSPICION_SYMPTOM,    /* its words have the signature of another rank's trouble */
    SUSPICION_STRUCK,     /* it alone was killed or terminated */
    SUSPICION_DOUBTFUL,   /* failed inside MPI or its like, in words that have no signature */
    SUSPICION_GAVE_UP,    /* by abort, exception or exit */
    SUSPICION_FAULT,
};

struct ending {
    const struct incident_facts *facts; /* of the process in which it began; NULL: none is known */
    enum suspicion suspicion;
    int64_t began_ns;
    bool is_first;     /* on its host */
    bool is_explained; /* by earlier trouble on its host */
};

struct rank {
    const struct incident_facts *incidents; /* all of its processes', by time */
    size_t count;
    const struct incident_facts *at[MOMENT_COUNT]; /* the one that shows it best, or NULL */
    struct ending ending;
};

/* One launch: no two steps or restarts are the same job. */
struct job {
    struct incident_facts *incidents; /* by rank, then by time; those without a rank come first */
    size_t count;
    char *name;  /* "123.0" for a step of Slurm's */
    size_t size; /* the launcher's, or else one more than the highest rank */
    int64_t started_ns;
    int64_t time_ns; /* of its newest incident */

    /* Set by job_index_ranks(), and only for a job that is to be judged. */
    struct rank *ranks; /* `size` of them */
    size_t host_count;
    size_t stale_count; /* of ranks whose hang or dump is from another time than the newest */
    struct waits *waits[MOMENT_COUNT];
};

/* Sorts `incidents`, of which the first has started first, and keeps pointing at them. */
struct job job_of(struct incident_facts *incidents, size_t count);
/* Call it once the incidents have their stacks. */
void job_index_ranks(struct job *job);
void job_done(struct job *job);

/* Whether a later incident shows the same process at that moment as well as `facts` does. */
bool job_has_newer(const struct job *job, const struct incident_facts *facts, enum moment moment);
bool facts_is_at(const struct incident_facts *facts, enum moment moment);
/* Of the ranks' incidents. NULL if none is of that moment. */
const struct incident_facts *job_newest_at(const struct job *job, enum moment moment);
/* How many ranks have no incident of that moment. */
size_t job_count_unknown(const struct job *job, enum moment moment);
/* True if a host has said after its reboot that it went down with ranks of the job. */
bool job_has_lost_host(const struct job *job);
