/* The layout of a segment. docs/formats.md is the specification; this file follows it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shm/base/clock.h"
#include "shm/base/machine.h"

#define SEGMENT_MAGIC UINT64_C(0x676f6c7265746661) /* "afterlog" */
#define SEGMENT_VERSION 1
#define SEGMENT_SIZE_MAX (UINT64_C(4) << 30)
#define SEGMENT_ALIGNMENT 4096
/* The job needs the last of /dev/shm more than we do. */
#define SEGMENT_HEADROOM ((uint64_t)16 << 20)

/* Bytes of the segment file that serve as locks. Workers also lock an evidence chunk's offset. */
#define SEGMENT_LOCK_OWNER 0
#define SEGMENT_LOCK_TRACER 1

enum level {
    LEVEL_TRACE,
    LEVEL_DEBUG,
    LEVEL_INFO,
    LEVEL_WARN,
    LEVEL_ERROR,
    LEVEL_FATAL,
    LEVEL_OFF,
};

#define ANNOTATION_COUNT 32
#define ANNOTATION_KEY_SIZE 56
#define ANNOTATION_VALUE_SIZE 256

/* A writer fills the spare value, then bumps `version`, so a death in between keeps the old one. */
struct annotation {
    uint64_t version; /* 0: unused. The current value is values[version % 2]; empty: removed. */
    char key[ANNOTATION_KEY_SIZE];
    char values[2][ANNOTATION_VALUE_SIZE];
};

#define ERROR_SITE_COUNT 128

struct error_site {
    uint64_t key; /* 0: unused */
    uint64_t count;
    uint64_t next_allowed_ns;
    uint32_t saved;
    uint32_t line;
    char file[64]; /* the end of the path */
};

#define REGION_COUNT 16
#define REGIONS_SIZE_MAX ((size_t)64 << 20)
#define CALLBACK_OUTPUT_MAX ((size_t)16 << 20)
#define ATTACHMENT_NAME_SIZE 48

struct region {
    uint64_t address;
    uint64_t size; /* 0: unused */
    char name[ATTACHMENT_NAME_SIZE];
};

#define SEGMENT_FLAG_FORKED 1U /* made in a child of fork, unless that has become a rank */
#define SEGMENT_FLAG_HELPER 2U /* preloaded, and neither a rank nor what `afterlog run` started */
#define SEGMENT_FLAG_IGNORE_END 4U /* its end is no incident, unless its parents pass it up */
#define SEGMENT_FLAG_TRACED 8U     /* it has trace events, so any exit is an incident */
#define SEGMENT_FLAG_WORKER 16U    /* a child of Python's multiprocessing, however it was started */
#define SEGMENT_FLAG_HAS_RECORDS 32U
#define SEGMENT_FLAG_JOINED_MPI 64U    /* it is known to have called MPI_Init */
#define SEGMENT_FLAG_JOINED_TORCH 128U /* it has called torch.distributed's init_process_group */
#define SEGMENT_FLAG_LEFT 256U         /* it has finalized MPI, or destroyed that group */
#define SEGMENT_FLAG_HAS_CALLS 512U    /* it has a chunk of collectives */
#define SEGMENT_FLAG_UNWATCHED 1024U   /* AFTERLOG_HANG_TIMEOUT is off, rather than unset */
#define SEGMENT_FLAG_KEEPS_SIGNALS \
    2048U /* no handler can displace ours, and no thread lacks a stack for it */

static inline bool flags_show_rank_needed(uint32_t flags) {
    return (flags & (SEGMENT_FLAG_JOINED_MPI | SEGMENT_FLAG_JOINED_TORCH)) &&
           !(flags & (SEGMENT_FLAG_LEFT | SEGMENT_FLAG_FORKED));
}

/* Written by a collector, so that its successor knows it too. */
struct noted_death {
    int64_t realtime_ns; /* 0: nothing is noted */
    int32_t wait_status; /* -1: unknown */
    uint8_t replaced;
    uint8_t never_replaced;
    uint8_t oom;
    uint8_t reserved;
};

/* Which job a process belongs to, beyond its name and rank. */
struct launch {
    uint64_t key;       /* a hash of launcher, job, step, restart and allocation; 0: no job */
    int32_t size;       /* 0: unknown */
    int32_t local_rank; /* -1: unknown */
    uint32_t restart;
    uint32_t reserved;
    char launcher[16];
    char allocation[64];
    char step[128];
};

#define DEVICE_COUNT 32

/* Without the function, which NVIDIA's driver leaves out of its messages. Never 0. */
static inline uint64_t pci_address(uint32_t domain, uint8_t bus, uint8_t slot) {
    return (uint64_t)domain << 32 | (uint64_t)bus << 16 | (uint64_t)slot << 8 | 1;
}

/* For this long after one rank has failed, the end of another counts as a consequence. */
#define CONSEQUENCE_WINDOW_NS (60 * NS_PER_SECOND)

/* For this long after a handler got SIGTERM, a failure may be part of the shutdown. */
#define SHUTDOWN_WINDOW_NS (600 * NS_PER_SECOND)

/* Written by the worker that saves the process because another rank has failed. */
struct peer_note {
    int64_t monotonic_ns;        /* 0: none has */
    uint64_t stored_until_ticks; /* 0 until the incident is durable */
};

struct segment_header {
    uint64_t magic; /* stored last */
    uint16_t version;
    uint16_t machine; /* ELF e_machine */
    uint32_t header_size;
    uint32_t compatible_features;
    uint32_t incompatible_features;
    uint64_t id;
    uint64_t size; /* header and finished chunks */

    uint32_t clock;
    uint32_t flags;
    struct clock_anchor started;
    int32_t pid;  /* as the process sees it */
    int32_t rank; /* -1: none */
    uint64_t pid_namespace;

    uint32_t exited; /* exit() was reached; `exit_code` and `ended` are valid */
    int32_t exit_code;
    struct clock_anchor ended; /* also set with `fatal_signal` */

    uint64_t cleared_before_ticks;
    uint64_t records_dropped;
    uint32_t last_sequence;
    uint32_t last_error_sequence;
    uint32_t incidents_dropped;
    uint32_t exception_sequence; /* of the uncaught exception that explains its exit, or 0 */
    struct noted_death noted_death;
    uint64_t python_layout_address; /* of a struct python_layout in the process, or 0 */
    int32_t parent_pid;             /* as the process saw it at its start; 0: unknown */
    uint32_t hang_timeout_ms;       /* 0: the user has set none */
    uint64_t hang_group;            /* outside a job, all with this number are watched together */
    struct peer_note peer_note;
    int32_t ancestor_pids[3]; /* above the parent, nearest first; 0: unknown */
    int32_t fatal_signal;     /* that the client has passed on to end the process, or 0 */
    uint8_t reserved[32];

    char job[128];
    char run[32];
    char socket[128];
    char executable[1024];
    char directory[1024];
    char command[1504]; /* arguments, each ended by NUL */

    struct annotation annotations[ANNOTATION_COUNT];
    struct error_site error_sites[ERROR_SITE_COUNT];
    struct region regions[REGION_COUNT];
    struct launch launch;
    uint64_t device_addresses[DEVICE_COUNT]; /* by pci_address(), in no order; 0: unused */
    int64_t handled_sigterm_ns; /* when a handler got SIGTERM, on CLOCK_REALTIME; or 0 */
};

enum chunk_kind {
    CHUNK_SITES = 1,
    CHUNK_RING,
    CHUNK_EVIDENCE,
    CHUNK_ATTACHMENT,
    CHUNK_ENVIRONMENT,
    CHUNK_BACKTRACE,
    CHUNK_MPI, /* only release 0.1.0 writes it */
    CHUNK_TRACE,
    CHUNK_TOTALS,
    CHUNK_BEGUN,
    CHUNK_COLLECTIVES,
};

/* Chunks follow the header. A reader skips kinds that it does not know. */
struct chunk {
    uint64_t mark; /* chunk_mark(), so that a reader finds the next chunk after damage */
    uint64_t size;
    uint32_t kind;
    uint32_t reserved;
};

static inline uint64_t chunk_mark(uint64_t segment_id, uint64_t offset) {
    return segment_id ^ SEGMENT_MAGIC ^ offset;
}

struct site_chunk {
    struct chunk chunk;
    uint64_t used; /* bytes of finished entries, which follow */
};

/* Followed by format, file, function and component, each ended by NUL. */
struct site_entry {
    uint32_t size; /* with the strings, a multiple of 8 */
    uint32_t id;
    uint32_t line;
    uint32_t level;
};

/* A thread has a ring for each, so that a flood of one kind cannot push another out. */
enum ring_kind {
    RING_ORDINARY,
    RING_WARNINGS, /* and what is more severe */
    RING_STDERR,
    RING_TRACE,
    RING_KIND_COUNT,
};

#define THREAD_COUNT_MAX 1024
#define RING_COUNT_MAX ((size_t)THREAD_COUNT_MAX * RING_KIND_COUNT)
#define RING_BLOCK_SIZE 4096

struct ring_block {
    uint64_t ready; /* the block's number + 1, once it is zeroed and this entry is filled in */
    uint64_t records_before;
    int32_t tid;
    uint32_t span; /* blocks that were opened as one; the others' entries are not used */
};

/* Block number n lies at index n % block_count. The count may fall once, before the first lap ends.
 */
struct ring {
    struct chunk chunk;
    uint64_t next_block;
    uint32_t block_count;
    uint32_t data_offset;
    uint8_t reserved[24];
    struct ring_block blocks[];
};

enum evidence_state {
    EVIDENCE_FREE,
    EVIDENCE_WRITING,
    EVIDENCE_PROVISIONAL, /* the program's own handler may yet fix the fault */
    EVIDENCE_HELD,        /* the thread waits for the collector to copy the process */
    EVIDENCE_PENDING,     /* to be saved; nobody waits */
    EVIDENCE_SAVED,       /* the end of the process is stored; other evidence becomes free again */
};

enum evidence_kind {
    EVIDENCE_SIGNAL = 1,
    EVIDENCE_FATAL,
    EVIDENCE_ERROR,
    EVIDENCE_REQUEST,
    EVIDENCE_EXIT,
    EVIDENCE_PYTHON_EXCEPTION,
    EVIDENCE_MPI_ABORT,
};

#define EVIDENCE_COUNT_MAX 33
#define BUILD_ID_MAX 32

/* Followed by the path, ended by NUL. */
struct module_entry {
    uint32_t size; /* with the path, a multiple of 8 */
    uint32_t build_id_size;
    uint64_t start;
    uint64_t end;
    uint64_t bias;
    uint8_t build_id[BUILD_ID_MAX];
};

/* A part of an evidence chunk, by offset from the chunk's start. */
struct extent {
    uint32_t offset;
    uint32_t size;
};

struct evidence {
    struct chunk chunk;
    uint32_t state; /* also a futex */
    uint32_t kind;
    uint32_t sequence; /* 0 is the end of the process */
    int32_t tid;
    char thread_name[16];
    struct clock_anchor at;
    uint64_t cleared_before_ticks;

    int32_t signal;
    int32_t signal_code;
    uint64_t fault_address;
    int32_t sender_pid;
    uint32_t line;
    struct registers registers;

    uint64_t stack_addresses[2]; /* the second is the stack that a signal handler interrupted */
    struct extent stacks[2];
    struct extent modules;
    struct extent annotations;
    struct extent history; /* a copy of the thread's ordinary ring */
    uint64_t history_mark; /* of the ring that it stands in for */
    struct extent python_frames;
    struct extent exception; /* an exception_note, or empty */
    int32_t abort_code;
    uint32_t from_ancestor; /* who sent the signal, as a launcher or a scheduler is */
    struct extent other_histories[RING_KIND_COUNT - 1]; /* each starts with its ring's mark */
    struct extent process;                              /* a process_note, or empty */
    uint32_t
        is_in_handler; /* the program's own, which had not returned when the process was ended */
    uint8_t reserved[4];

    char file[512];
    char function[256];
    char message[2048];
};

#define NOTED_LIMIT_COUNT 10

/* What cannot be learnt once the process is gone, or from outside at all. */
struct process_note {
    uint64_t limits[NOTED_LIMIT_COUNT]; /* the soft ones, by RLIMIT_ number */
    char unloaded[256];                 /* the library that used to be at the fault's address */
};

/* The C++ exception that the thread holds. Only its stack tells whether it was caught. */
struct exception_note {
    uint32_t what_failed; /* it crashed or hung */
    char type[1020];      /* mangled */
    char what[4096];
};

/* Asks the worker that saves an evidence to write its stack here, as text. */
struct backtrace_chunk {
    struct chunk chunk;
    uint32_t sequence; /* of that evidence */
    uint32_t answered; /* also a futex */
    char text[16352];
};

enum attachment_outcome {
    ATTACHMENT_EMPTY,
    ATTACHMENT_WRITTEN,
    ATTACHMENT_CRASHED,
    ATTACHMENT_TIMED_OUT,
};

/* The output of the program's callback, which follows. */
struct attachment_chunk {
    struct chunk chunk;
    uint32_t outcome;
    uint32_t sequence; /* of the evidence that it belongs to */
    uint64_t size;
    char name[ATTACHMENT_NAME_SIZE];
};

/* Followed by NAME=VALUE entries, each ended by NUL. A bare NAME had a value that did not fit. */
struct environment_chunk {
    struct chunk chunk;
    uint32_t size;    /* of the entries */
    uint32_t omitted; /* variables with no room even for their names */
};

#define ENVIRONMENT_ENTRIES_MAX (8192 - sizeof(struct environment_chunk))

_Static_assert(offsetof(struct segment_header, pid) == 72, "segment format");
_Static_assert(offsetof(struct segment_header, job) == 256, "segment format");
_Static_assert(offsetof(struct segment_header, annotations) == 4096, "segment format");
_Static_assert(offsetof(struct segment_header, launch) == 35840, "segment format");
_Static_assert(sizeof(struct segment_header) <= 36864, "release 0.1.0 has zeros up to here");
_Static_assert(sizeof(struct launch) == 232, "segment format");
_Static_assert(sizeof(struct site_chunk) == 32 && sizeof(struct site_entry) == 16,
               "segment format");
_Static_assert(sizeof(struct ring) == 64 && sizeof(struct ring_block) == 24, "segment format");
_Static_assert(sizeof(struct module_entry) == 64, "segment format");
_Static_assert(offsetof(struct evidence, registers) == 112, "segment format");
_Static_assert(sizeof(struct evidence) == 3328, "segment format");
_Static_assert(sizeof(struct exception_note) == 5120, "segment format");
_Static_assert(sizeof(struct backtrace_chunk) == 16384, "segment format");
_Static_assert(sizeof(struct attachment_chunk) == 88, "segment format");
_Static_assert(sizeof(struct environment_chunk) == 32, "segment format");
