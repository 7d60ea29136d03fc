/*
 * A child of the collector that becomes the client's user and saves at most one incident. It alone
 * reads the client's memory and files, and writes the store.
 */
#pragma once

#include "collectord/base/identity.h"
#include "collectord/model/gpu_fault_list.h"
#include "collectord/store/incident_info.h"
#include "collectord/symbols/symbol_cache.h"
#include "collectord/worker/activity.h"
#include "collectord/worker/death.h"
#include "collectord/worker/node_facts.h"
#include "collectord/worker/notice.h"
#include "config/config.h"
#include "config/reasons.h"

struct segment_file {
    int fd;
    uint64_t id;
    char name[SEGMENT_PATH_SIZE];
};

/* A container's files. Both are -1 for a process that sees the same files as the node. */
struct mount_view {
    int root_fd;
    int namespace_fd; /* without it, the mounts below the root fall away */
};

#define DUMP_CHILDREN_MAX 32

/* To save a process that has not asked for it. */
struct dump_order {
    char id[INCIDENT_ID_SIZE];
    enum reason reason;
    char message[96];
    bool includes_children;
    size_t children_max;
    bool is_of_child; /* it comes after the ranks, and it is no error if the process has gone */
    pid_t fork_pid;   /* of a child that has no segment, to be saved in the client's place; or 0 */
};

/* For each of `count` children, which share what they leave of the bound. */
static inline struct dump_order dump_order_for_children(struct dump_order order, size_t count) {
    order.is_of_child = true;
    order.children_max = count ? (order.children_max - count) / count : 0;
    return order;
}

/* The child whose failure a process has passed up. */
struct failed_child {
    char incident[INCIDENT_ID_SIZE]; /* empty: none */
    pid_t pid;
    int exit_code;
    int signal;
};

struct work {
    const struct config *config;
    const struct identity *identity;
    const struct segment_file *segment;
    const struct mount_view *view;
    int channel;  /* to its supervisor */
    int spool_fd; /* or -1 */
    struct failed_child failed_child;
    pid_t pid;
    const struct death *death;     /* NULL while the process lives */
    const struct dump_order *dump; /* or NULL */
    bool only_probes;              /* for its activity */
    bool is_child_of_rank;
    bool is_left_behind;                     /* by a rank that has ended well */
    bool was_stopped;                        /* a moment ago */
    bool follows_failure;                    /* of another rank */
    const struct gpu_fault_list *gpu_faults; /* or NULL */
    struct node_facts node;
    struct symbol_cache cache;
    bool may_store; /* false if the segment is known to need only removing */
    bool store_has_failed;
    bool saves_endings;
    bool saves_others; /* what may not be saved is discarded */
};

/* Sent before the worker writes. The answer is an int: 0, a negative errno, or ROOM_REFUSED. */
struct room_request {
    struct incident_info info; /* zeroed, to try the store */
    uint64_t free_bytes;
};

#define ROOM_REFUSED 1

enum discard {
    DISCARD_NONE,
    DISCARD_AS_TOLD,
    DISCARD_REASON,
    DISCARD_NO_ROOM,
    DISCARD_TOO_NEW,
};

/* The worker's last packet. */
struct outcome {
    uint8_t saved;
    uint8_t more;    /* another worker has something to do */
    uint8_t crashed; /* set in its place, if none comes */
    uint32_t discard;
    int32_t error;            /* a negative errno; the work may be tried again */
    struct activity activity; /* from a probe */
    struct notice notice;
};

enum packet_type {
    PACKET_COPIED = 1, /* the process has been copied, and may end */
    PACKET_FORKS,
    PACKET_ROOM_REQUEST,
    PACKET_OUTCOME,
};

/* What a worker sends to its supervisor, always whole. */
struct packet {
    uint32_t type;
    union {
        struct room_request request;
        struct outcome outcome;
        pid_t forks[DUMP_CHILDREN_MAX]; /* 0: unused */
    };
};

bool packet_send(int channel, const struct packet *packet);

/* The process is the user already. `folder_maker` is a child to wait for before storing, or 0. */
_Noreturn void worker_run(struct work *work, pid_t folder_maker);
_Noreturn void worker_exit(const struct work *work, const struct outcome *outcome);
