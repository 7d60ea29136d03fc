/* An incident's summary, which is its incident.json. docs/formats.md says what each key means, and
 * record.h how unknown values and texts are held. */
#pragma once

#include "collectord/model/finding_kinds.h"
#include "collectord/model/gpu_fault.h"
#include "collectord/model/record.h"
#include "config/reasons.h"
#include "shm/format/collectives.h"

enum role {
    ROLE_MAIN,
    ROLE_WORKER,
    ROLE_HELPER,
};

enum end_kind {
    END_WENT_ON, /* the process was alive after the incident */
    END_SIGNAL,  /* also the abort that follows FATAL or an uncaught C++ exception */
    END_EXIT,
    END_EXCEPTION, /* an uncaught one, without a signal */
    END_MPI_ABORT,
    END_CLEAN_EXIT, /* stored only for its trace */
    END_UNKNOWN,
};

/* An annotation, or a variable of the environment. */
struct named_text {
    const char *name;
    const char *value;
};

struct source_place {
    void *stored;
    const char *function;
    const char *file;
    int64_t line;
};

struct signal_fault {
    void *stored;
    const char *code;
    const char *meaning;
    struct optional_address address;
    int64_t sender_pid;
    bool from_ancestor;
    bool stack_overflow;
};

struct cxx_exception {
    void *stored;
    const char *type;
    const char *what;
    bool uncaught;
};

struct earlier_signal {
    void *stored;
    int signal;
    int64_t time_ns;
};

/* A failure that had begun while the process still ran: a sys.exit() that was raised, or an
 * exception with which it left its process group. */
struct begun_failure {
    void *stored;
    int64_t time_ns;
    struct optional exit_code; /* unknown for an exception */
    const char *message;       /* sys.exit()'s text, or else the exception that was being handled */
    struct source_place *place;
};

struct job_launch {
    void *stored;
    uint64_t key;
    const char *launcher;
    const char *allocation;
    const char *step;
    int64_t restart;
    int64_t size;
    struct optional local_rank;
    bool child;
    enum job_library joined; /* through which it met its peers, if that is known */
    bool left;
    const char *nodes;        /* Slurm's list of those that the job may have ranks on */
    const char *node;         /* this host's name there */
    const char *verdict_file; /* beside the job's output */
};

enum call_direction {
    DIRECTION_NONE,     /* a collective, which may have a `root`, or a wait */
    DIRECTION_SENDS,    /* it has `to` and `tag` */
    DIRECTION_RECEIVES, /* it has `from` and `tag`; unknown then means any */
};

/* A call of MPI, PyTorch or NCCL. shm/format/collectives.h says what its ranks count in. */
struct library_call {
    void *stored;
    const char *name;
    uint64_t communicator; /* WORLD_ID for the world */
    int64_t sequence;      /* 0: it is no collective */
    int64_t nth;           /* of a message, among those of its channel and tag class; 0: unknown */
    int64_t tid;
    bool returned;
    enum call_state state; /* 0 in release 0.1.0; see library_call_state() */
    enum call_direction direction;
    struct optional root;
    struct optional to;
    struct optional from;
    struct optional tag;
    struct optional bytes;
    int64_t time_ns;
    int64_t started_ns;
    int64_t finished_ns;
};

static inline enum call_state library_call_state(const struct library_call *call) {
    return call->state ? call->state : call->returned ? CALL_FINISHED : CALL_AWAITED;
}

struct library_group {
    void *stored;
    uint64_t id;
    const char *name;
    int64_t size;
    struct optional rank; /* the process's own, where peers are ranks of the group */
    int64_t sequence;
    bool queued;        /* its newest call is not known to have finished */
    const char *recent; /* its last collectives, newest first, between blanks */
    const char *sizes;  /* of those, likewise; "-" where the members' may differ */
};

/* The counts are by tag class, between blanks. */
struct library_channel {
    void *stored;
    uint64_t communicator;
    int64_t peer;
    const char *sent;
    const char *received;
};

struct library_wait {
    void *stored;
    uint64_t communicator;
    int64_t sequence;
    int64_t ns;
};

/* Where a rank stands among one library's calls. */
struct library_state {
    void *stored;
    const char *problem; /* what is not recorded, and why */
    struct library_call *call;
    struct library_call *pending; /* those that it waits for, oldest first */
    size_t pending_count;
    struct library_group *communicators;
    size_t communicator_count;
    struct library_channel *channels;
    size_t channel_count;
    bool lacks_channels;
    int64_t progress_ns;
    int64_t usual_wait_ns; /* the second longest that has ended */
    int64_t waited_ns;     /* within the last `span_ns`, without a wait that goes on */
    int64_t span_ns;
    struct library_wait *long_waits; /* the longest of those */
    size_t long_wait_count;
};

/* What a GPU's driver logged. */
struct driver_fault {
    void *stored;
    int64_t time_ns;
    const char *driver;
    const char *code;
    const char *meaning;
    enum blame blame;
    enum recovery recovery;
    const char *action;
    const char *device;
    bool inferred;
    uint64_t count;
    const char *text;
};

enum gpu_error_origin {
    GPU_ERROR_OF_CALL,
    GPU_ERROR_OF_ROCM, /* its runtime aborted the process; it has a `node` */
};

struct gpu_error {
    void *stored;
    enum gpu_error_origin origin;
    const char *name;
    const char *meaning;
    const char *address; /* as ROCm printed it */
    struct optional node;
};

struct attachment_entry {
    void *stored;
    const char *name;
    struct optional size;
    const char *problem;
};

struct repeated_error {
    void *stored;
    const char *file;
    int64_t line;
    uint64_t count;
    uint64_t saved;
};

/* A GPU's own account of itself, at the time of the incident. */
struct gpu_health {
    void *stored;
    const char *device;
    const char *model;
    const char *uuid;
    const char *serial;
    struct optional memory_total;
    struct optional memory_used;
    struct optional memory_of_process;
    struct optional corrected_errors;
    struct optional uncorrected_errors;
    struct optional remapped_rows;
    bool remap_pending;
    bool remap_failed;
    const char *throttling;
    struct optional links;
    struct optional links_up;
    enum recovery recovery;
    const char *problem; /* why nothing else is known */
};

/* What explains the failure, such as a full disk. */
struct incident_finding {
    void *stored;
    enum finding_kind kind;
    const char *text;
};

/* A line at which that many coroutines wait. */
struct pending_await {
    void *stored;
    const char *function;
    const char *file;
    int64_t line;
    uint64_t count;
};

struct loss_counts {
    void *stored;
    uint64_t overwritten;
    uint64_t dropped;
    uint64_t incomplete;
    uint64_t damaged;
    uint64_t incidents;
};

struct summary {
    void *stored;
    int64_t format;
    const char *id;
    int64_t time_ns;
    enum reason reason; /* REASON_NONE: only a later release knows it; see summary_reason_name() */
    enum end_kind end;  /* by summary_set_end(); not valid where only the head was read */
    int signal;
    struct optional exit_code;
    struct optional mpi_abort;
    bool inferred;
    bool early_exit;     /* it exited, with any code, while its peers still needed it */
    bool stopped;        /* by SIGSTOP or a debugger, before afterlog came to copy it */
    bool outlived;       /* a stall, after which the job went on */
    bool reported;       /* the verdict on its job was printed into the job's output */
    int64_t *lost_ranks; /* that ran here when the node went down. The incident is of no process */
    size_t lost_rank_count;
    struct begun_failure *begun;

    int64_t pid;
    int64_t inner_pid;
    int64_t tid;
    int64_t uid;
    const char *host;
    const char *command;
    const char *executable;
    const char *directory;
    int64_t started_ns;
    enum role role;
    const char *failed_child;

    const char *job;
    struct optional rank;
    const char *run;
    struct job_launch *launch;
    struct library_state *libraries[LIBRARY_COUNT]; /* NULL for one that is not recorded */

    const char *message;
    const char *dying_message; /* what a runtime printed as it ended the process */
    const char *core;          /* where the kernel sends its core file, if it writes one */
    struct incident_finding *findings;
    size_t finding_count;
    struct pending_await *awaits; /* the script's own first */
    size_t await_count;
    struct source_place *place;
    struct signal_fault *fault;
    struct cxx_exception *exception;
    struct earlier_signal *earlier_signal;
    struct gpu_error *gpu_error;
    struct driver_fault *gpu_faults;
    size_t gpu_fault_count;
    struct gpu_health *gpus;
    size_t gpu_count;
    bool has_trace;

    struct named_text *annotations;
    size_t annotation_count;
    struct named_text *environment;
    size_t environment_count;
    struct attachment_entry *attachments;
    size_t attachment_count;
    struct repeated_error *repeated_errors;
    size_t repeated_error_count;
    const char **notes;
    size_t note_count;

    uint64_t records;
    int64_t last_record_ns;
    struct loss_counts losses;
    uint64_t redacted;

    /* All that the incident's folder holds but the summary. Each passes file_name_is_valid(). */
    const char **files;
    size_t file_count;
};

extern const struct record_type summary_record, source_place_record, signal_fault_record,
    cxx_exception_record, earlier_signal_record, begun_failure_record, job_launch_record,
    library_call_record, library_group_record, library_channel_record, library_wait_record,
    library_state_record, driver_fault_record, gpu_error_record, attachment_entry_record,
    repeated_error_record, incident_finding_record, pending_await_record, gpu_health_record;

void summary_free(struct summary *summary);
static inline void summary_free_pointer(struct summary **summary) {
    summary_free(*summary);
}
#define auto_summary __attribute__((unused, cleanup(summary_free_pointer)))

/* Sets `end` from the reason, the signal and the codes. The decoder calls it, and so does whoever
 * builds a summary. */
void summary_set_end(struct summary *summary);
/* Also of a reason that only a later release knows. */
const char *summary_reason_name(const struct summary *summary);

extern const char *const library_names[LIBRARY_COUNT];
/* The call that best says where the process is, or NULL. Its library is put in *library. */
const struct library_call *summary_call(const struct summary *summary, enum job_library *library);

__attribute__((format(printf, 2, 3))) void summary_note(struct summary *summary, const char *format,
                                                        ...);
__attribute__((format(printf, 3, 4))) void
summary_add_finding(struct summary *summary, enum finding_kind kind, const char *format, ...);
bool summary_lists_file(const struct summary *summary, const char *name);
/* The first that it lists in that folder, or NULL. */
const char *summary_first_file_in(const struct summary *summary, const char *folder);
/* Whether a listed file is in a folder, and the first there. */
bool summary_file_opens_folder(const struct summary *summary, const char *name);
/* NAME or FOLDER/NAME, which cannot lead out of an incident's folder, and is not reserved. */
bool file_name_is_valid(const char *name);

/* NULL if there is none of that name, which is escaped. */
const char *named_text_find(const struct named_text *list, size_t count, const char *name);
/* Adds it, or replaces the value of that name. Name and value are any bytes. */
void named_text_set(struct named_text **list, size_t *count, const char *name, const char *value);

#define SIGNAL_TEXT_SIZE 16
/* "SIGSEGV", or "" for 0. Returns `out`. */
const char *signal_text(int signal, char out[SIGNAL_TEXT_SIZE]);
