/* What a rule concludes about a job. */
#pragma once

#include "collectord/analysis/host_list.h"
#include "collectord/analysis/job.h"
#include "collectord/analysis/rank_list.h"

/* Each reason is a cause too, with the same value and name. */
enum cause {
    CAUSE_HANG = REASON_HANG,
    CAUSE_REQUEST = REASON_REQUEST,
    CAUSE_KILLED = REASON_KILLED,
    CAUSE_TERMINATED = REASON_TERMINATED,
    CAUSE_UNKNOWN = REASON_UNKNOWN,

    CAUSE_ABORT = REASON_COUNT,
    CAUSE_MISMATCH,
    CAUSE_DEADLOCK,
    CAUSE_COMMON, /* most ranks failed alike */
    CAUSE_STOPPED,
    CAUSE_HARDWARE, /* under a rank that did not fail by itself */
    CAUSE_LOST,     /* the suspects left nothing */
    CAUSE_SLOW,
    CAUSE_NONE,
    CAUSE_COUNT,
};

const char *cause_name(enum cause cause);

enum confidence {
    CONFIDENCE_NONE, /* there is no suspect */
    CONFIDENCE_LIKELY,
    CONFIDENCE_CERTAIN,
    CONFIDENCE_COUNT,
};

enum advice {
    ADVICE_NONE,
    ADVICE_FIX, /* the program or its input */
    ADVICE_RETRY,
    ADVICE_DRAIN,
    ADVICE_COUNT,
};

/* NULL for CONFIDENCE_NONE and ADVICE_NONE. */
extern const char *const confidence_names[CONFIDENCE_COUNT];
extern const char *const advice_names[ADVICE_COUNT];

enum rank_state {
    RANK_UNKNOWN,
    RANK_SUSPECT,
    RANK_FAILED,      /* too, but later */
    RANK_CONSEQUENCE, /* saved or ended because another failed */
    RANK_TERMINATED,  /* with the whole job, from outside */
    RANK_WAITING,     /* in MPI or its like, in a job that hangs */
    RANK_RUNNING,
    RANK_FINISHED, /* with exit code 0, and stored only for its trace */
    RANK_STATE_COUNT,
};

extern const char *const rank_state_names[RANK_STATE_COUNT];

struct rank_finding {
    const struct incident_facts *representative; /* the one that the verdict goes by, or NULL */
    enum rank_state state;
};

#define TIME_MARK "{time}"

struct sentence {
    char *text;
    int64_t time_ns; /* if the text has TIME_MARK, which its printer replaces with this */
};

struct finding {
    enum moment moment;
    enum cause cause;
    char *headline;            /* one sentence; a rule may leave it to headline_of_places() */
    struct rank_list suspects; /* the likeliest first */
    bool order_is_uncertain;
    const struct incident_facts *example; /* to show where there is no suspect, or NULL */
    enum confidence confidence;
    enum advice advice;
    struct host_list suspect_hosts;
    struct sentence *because; /* the evidence */
    size_t because_count;
    struct rank_finding *ranks; /* as many as the job's size */
    struct sentence *notes;
    size_t note_count;
};

/* The ranks as they were at that moment, with no suspect. Every rule starts from this. */
struct finding finding_at(const struct job *job, enum moment moment);
void finding_done(struct finding *finding);

void finding_add_suspect(struct finding *finding, size_t rank);
/* For a host whose ranks left nothing. Those of the other suspects are added afterwards. */
void finding_add_host(struct finding *finding, const char *host);
/* Adds the rank, shown by the process in which its ending began. The first gives the cause. */
void finding_add_ending(struct finding *finding, const struct ending *ending);
__attribute__((format(printf, 2, 3))) struct sentence *finding_add_note(struct finding *finding,
                                                                        const char *format, ...);
__attribute__((format(printf, 2, 3))) void finding_add_evidence(struct finding *finding,
                                                                const char *format, ...);

/* The incident of the likeliest suspect, or NULL. */
const struct incident_facts *finding_suspect(const struct finding *finding);
/* That, or else the example. */
const struct incident_facts *finding_focus(const struct finding *finding);
