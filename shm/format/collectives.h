/*
 * The chunk in which a recorder keeps one library's collectives, sends and receives. A process has
 * one for each library. It is apart from the rings, which a busy rank's calls would empty.
 *
 * A peer or a root is a rank of MPI_COMM_WORLD under MPI, and of the call's group under the others.
 */
#pragma once

#include "shm/format/segment.h"

enum job_library {
    LIBRARY_NONE,
    LIBRARY_MPI,
    LIBRARY_TORCH,
    LIBRARY_NCCL,
    LIBRARY_COUNT,
};

#define RECORDED_CALL_COUNT 256
#define OPERATION_COUNT 128
#define GROUP_COUNT_MAX 2048
#define RECENT_COLLECTIVE_COUNT 8
#define CHANNEL_COUNT 128
#define TAG_CLASS_COUNT 8
#define LONG_WAIT_COUNT 128
#define WORLD_ID 1
#define UNKNOWN_SIZE (-1)

enum call_kind {
    CALL_COLLECTIVE,
    CALL_SENDS,
    CALL_RECEIVES,
    CALL_WAITS, /* for other calls */
};

struct operation {
    char name[30];
    uint8_t kind;
    uint8_t has_equal_sizes; /* every member must pass the same size */
};

enum call_state {
    CALL_FINISHED = 1,
    CALL_FAILED,
    CALL_QUEUED, /* for a GPU; the library may never tell of its end */
    /* From here on a call keeps its slot. */
    CALL_POSTED,  /* nothing waits for it yet */
    CALL_RUNNING, /* on the library's own thread, or on a GPU */
    CALL_POLLED,
    CALL_AWAITED, /* a thread is blocked in it */
    CALL_STATE_COUNT,
};

struct recorded_call {
    uint64_t ticks;          /* when it was called, and stored last; 0: being written */
    uint64_t started_ticks;  /* when it began to run, or to be waited for; 0: not yet */
    uint64_t finished_ticks; /* or of its last poll */
    uint64_t group;          /* 0: none, or one too many */
    /* A collective's number in its group. A message's among those of its channel and tag class. */
    uint64_t sequence;
    int64_t bytes;
    int32_t peer; /* or the root; negative: any, or none */
    int32_t tag;  /* negative: any, or none */
    int32_t tid;
    uint16_t operation;
    uint16_t state;
};

struct collective {
    uint32_t operation;
    int32_t root;
    int64_t bytes;
};

struct group {
    uint64_t id;           /* the same in all its members; 0: it cannot be compared with theirs */
    uint64_t sequence;     /* collectives called */
    uint64_t queued_ticks; /* of its newest call, while that is CALL_QUEUED; else 0 */
    int32_t size;
    int32_t rank; /* the process's own in it; negative: peers are ranks of the world */
    char name[32];
    struct collective recent[RECENT_COLLECTIVE_COUNT]; /* by sequence, modulo their count */
};

/* Messages to and from one peer. The two ends' counts show which message is missing. */
struct channel {
    uint64_t key;   /* a hash of the next two; 0: unused */
    uint64_t group; /* 0 under MPI, which counts all communicators together */
    int32_t peer;
    uint32_t reserved;
    uint32_t sent[TAG_CLASS_COUNT]; /* by tag, modulo their count */
    uint32_t received[TAG_CLASS_COUNT];
};

/* Of calls that overlap, only the part after the previous wait. */
struct long_wait {
    uint64_t ended_ticks; /* 0: unused */
    uint64_t ticks;
    uint64_t group;
    uint64_t sequence; /* 0: it was no collective */
};

#define COLLECTIVES_LEFT 1U          /* the library has been shut down */
#define COLLECTIVES_LOST_GROUPS 2U   /* there were too many */
#define COLLECTIVES_LOST_CHANNELS 4U /* likewise */
#define COLLECTIVES_REPLAYED 8U /* calls were captured in a graph, and its replays are unseen */
#define COLLECTIVES_UNKNOWN 16U /* the recorder does not know this build of the library */

struct collectives_chunk {
    struct chunk chunk;
    uint32_t library;
    uint32_t flags;
    uint64_t started_ticks;
    uint64_t progress_ticks;   /* when a call last finished, or was queued */
    uint64_t longest_ticks[2]; /* waits, or pauses between queued calls; the longer first */
    uint64_t call_count;
    uint64_t long_wait_count;
    uint32_t operation_count;
    uint32_t group_count;
    uint8_t reserved[40];
    struct recorded_call calls[RECORDED_CALL_COUNT]; /* in turns, but for those that keep theirs */
    struct operation operations[OPERATION_COUNT];
    struct channel channels[CHANNEL_COUNT];
    struct long_wait long_waits[LONG_WAIT_COUNT]; /* by their count, modulo this */
    struct group groups[GROUP_COUNT_MAX];         /* they take memory only up to `group_count` */
};

_Static_assert(offsetof(struct collectives_chunk, calls) == 128 &&
                   sizeof(struct recorded_call) == 64 && sizeof(struct operation) == 32 &&
                   sizeof(struct channel) == 88 && sizeof(struct long_wait) == 32 &&
                   sizeof(struct group) == 192,
               "segment format");

/* What the client gives to a recorder. */
struct collectives_grant {
    struct collectives_chunk *chunk;
    enum tick_source clock;
    bool (*reserve)(const void *address, size_t size); /* memory for a group */
};

/* False if there is no room, if recording is off, or if that library has its chunk already. */
__attribute__((visibility("default"))) bool afterlog_collectives_v1(enum job_library library,
                                                                    struct collectives_grant *out);
