/* What a verdict needs of one incident. It is far smaller than the summary, so thousands fit. */
#pragma once

#include "collectord/analysis/call_facts.h"
#include "collectord/analysis/rank_list.h"
#include "collectord/analysis/signatures.h"
#include "collectord/model/stacks.h"
#include "collectord/store/reader.h"
#include "config/reasons.h"
#include "shm/format/names.h"
#include "shm/format/segment.h"

/* Where a process is, in the form in which ranks are compared. */
struct rank_stack {
    uint64_t key;               /* equal for ranks at the same place; 0: no stack */
    struct stack_thread thread; /* ends at the call into a library, whose inside varies */
    bool is_communicating;
    bool has_lines;
    bool waits_for_child;
    bool is_blocked;              /* in a call of the C library that may wait for long */
    bool was_interrupted_in_wait; /* by a signal handler, which then ended the process */
    bool is_importing;            /* a Python module */
};

/* When a process recorded anything, up to its incident. */
struct rhythm {
    size_t count;
    int64_t first_ns;
    int64_t last_ns;
    int64_t longest_pause_ns;
    int64_t usual_pause_ns; /* the second longest, since one, as at the start, sets no pace */
};

struct last_words {
    char *text;    /* the line that says why the process ended, if its summary does not; or NULL */
    bool is_error; /* that line is more than the last on stderr */
    const struct signature *signature; /* of the line or of the summary's message, or NULL */
    bool failed_before_symptom;        /* `text` is an exception whose handling met a symptom */
    struct rhythm rhythm;
};

struct incident_facts {
    struct incident *incident;
    char *job;
    struct launch launch; /* its key is 0 if the process was in no job */
    char *run;
    char *host;
    char *node;                  /* Slurm's name for it, or NULL */
    char *nodes;                 /* Slurm's list of the job's, or NULL */
    char *program;               /* its executable, or an interpreter's script */
    struct rank_list lost_ranks; /* that went down with the host; it then has no rank of its own */
    int32_t rank;                /* -1: none */
    pid_t pid;
    bool is_child;
    bool is_helper;
    bool is_stopped;
    bool has_left;
    bool is_outlived;
    bool is_reported;
    char failed_child_id[INCIDENT_ID_SIZE];
    const struct incident_facts *failed_child; /* whose failure it passed up, or NULL */
    const struct incident_facts *failed_parent;

    enum reason reason;
    int signal;
    int exit_code;
    enum job_library joined;
    bool is_mpi_abort;
    bool is_clean_exit;
    bool is_early_exit;
    bool was_asked_to_end;      /* and then ended by its own handler */
    int begun_code;             /* of the failure at `begun_ns`; -1: that was an exception */
    char *message;              /* or NULL */
    int64_t begun_ns;           /* of a failure that had begun before the incident, or 0 */
    struct source_place *place; /* of that, or NULL */
    pid_t sender;               /* of the signal; 0: unknown, or an ancestor; -1: itself */
    bool has_stack;
    bool has_trace;
    bool has_memory_error;
    char *gpu_error; /* or NULL */
    int64_t main_tid;
    int64_t started_ns;
    int64_t time_ns;
    int64_t last_record_ns;
    int64_t asked_ns;                      /* to end, if it was; else 0 */
    struct call_facts *calls;              /* or NULL */
    struct driver_fault *broken_gpu;       /* its gravest fault of hardware or firmware, or NULL */
    struct incident_finding *node_finding; /* the gravest that is not the process's own, or NULL */

    /* Empty until jobs_load_ranks(). */
    struct rank_stack stack;
    struct last_words words;
};

/* The incident's summary must be loaded. */
struct incident_facts incident_facts_of(struct incident *incident);
void facts_done(struct incident_facts *facts);

/*
 * Joins each incident of one rank or one run to the child whose failure it passed up. A helper's
 * failure that its parents survived then counts as an error, and no longer as an end.
 */
void facts_join_children(struct incident_facts *incidents, size_t count);
/* The process at the bottom of that chain. */
const struct incident_facts *facts_root_cause(const struct incident_facts *facts);

bool facts_is_same_host(const struct incident_facts *a, const struct incident_facts *b);
bool facts_is_same_process(const struct incident_facts *a, const struct incident_facts *b);
/* False for a process that went on. */
bool facts_is_end(const struct incident_facts *facts);
/* srun, mpirun or their like has exited, which it does for a failure of its tasks. */
bool facts_is_launchers_exit(const struct incident_facts *facts);
/* An uncaught one of Python's. */
bool facts_is_exception(const struct incident_facts *facts);
/* What best says why the process ended, or NULL. */
const char *facts_message(const struct incident_facts *facts);

/* The call that the process waits for, if a recorder shows one; else NULL. */
const struct library_call *facts_awaited_call(const struct incident_facts *facts);
