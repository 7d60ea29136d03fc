/* The collector's socket: SOCK_SEQPACKET, fixed-size messages. Async-signal-safe. */
#pragma once

#include <stdint.h>
#include <sys/types.h>
#include <sys/un.h>

#include "shm/format/names.h"
#include "shm/job/environment.h"

#define DEFAULT_SOCKET_PATH "/run/afterlog/collector.sock"
#define DEFAULT_CRASH_TIMEOUT_MS 5000
#define SOCKET_PATH_SIZE sizeof(((struct sockaddr_un *)0)->sun_path)

#define MESSAGE_MAGIC 0x316c6661U /* "afl1" */

enum message_type {
    MESSAGE_HELLO = 1, /* carries the segment's descriptor */
    MESSAGE_PENDING,   /* there is evidence to save */
    MESSAGE_HELD,      /* there is evidence, and its thread waits */
    MESSAGE_DUMP,      /* save process `value` now; answered */
    MESSAGE_SYNC,      /* answered once what the sender's user has outstanding is stored */
    MESSAGE_PING,      /* answered at once */
    MESSAGE_ANSWER,    /* `value` is 0 or a negative errno */
    MESSAGE_STATUS,    /* answered with one packet of JSON, and then the connection is closed */
    MESSAGE_RESCAN,    /* the sender has changed the store; answered once that is taken in */
    MESSAGE_KILLS,     /* the sender is ending its child `value`, or with 0 all; needs no hello */
    MESSAGE_KILLED,    /* the sender has reaped its child `value`, which SIGKILL had ended */
    MESSAGE_RANK_ENDS, /* `value` has enum rank_end; answered once the job's ranks are copied */
    MESSAGE_DUMP_JOB,  /* save the job of process `value`; answered once for each process */
    MESSAGE_KEEPALIVE, /* answered; a collector of `afterlog run` then outlasts the connection */
    MESSAGE_JOINED,    /* the sender's header has a new job, rank or role */
    MESSAGE_REAPED, /* the sender has reaped process `sender_pid`, with the wait status `value` */
};

enum rank_end {
    RANK_IS_HELD = 1,       /* it also has evidence, and waits for that */
    RANK_IS_AT_FAULT = 2,   /* so the ends of the others will follow from it */
    RANK_IS_TERMINATED = 4, /* the others may be too, so they are not saved for it */
};

/* The answer to that, if some rank has not reported an end of its own. */
#define RANKS_GO_ON 1

struct message {
    uint32_t magic;
    uint32_t type;
    int32_t value;
    char incident[INCIDENT_ID_SIZE];
    char padding[3];
    uint32_t refusals;  /* in an answer: how often the user has been refused so far */
    int32_t sender_pid; /* with MESSAGE_KILLS and MESSAGE_KILLED, as it sees itself */
    char reserved[24];
};

_Static_assert(sizeof(struct message) == 64, "socket protocol");

/* Returns a close-on-exec socket or a negative errno. `flags` is 0 or SOCK_NONBLOCK. */
int collector_connect(const char *socket_path, int flags);
/* Where the `afterlog run` of a rank listens, to print its report before the rank ends. */
void run_address_init(struct sockaddr_un *address, const char *token);
int socket_address_init(struct sockaddr_un *address, const char *socket_path);

/* Never blocks or raises SIGPIPE. `passed_fd` may be -1. */
int message_send(int fd, struct message message, int passed_fd);

/*
 * Returns 0, -EPIPE at the end, -EBADMSG or another negative errno. Sets *passed_fd, to -1 if none
 * came, also on failure.
 */
int message_receive(int fd, struct message *out, int *passed_fd);

#define COLLECTOR_INFO_SUFFIX ".info"

/* The file beside the socket. It can be read while the collector is stopped or wedged. */
struct collector_info {
    uint32_t magic;
    uint32_t crash_timeout_ms;
    char host[72];
    char store[4096];
};

int collector_info_read(const char *socket_path, struct collector_info *out);

/* Of the collector that has locked that file. It is not positive if none has, or none we can see.
 */
pid_t collector_running_pid(const char *socket_path);

/* Follows struct collector_info in the file. */
struct environment_list {
    uint64_t hash; /* of the names: a reload rewrites the file while clients read it */
    char names[ENVIRONMENT_LIST_SIZE];
};

/* Writes the whole file. Returns 0 or a negative errno. */
int collector_info_write(int fd, const struct collector_info *info, const char *environment_list);

/* Gives the default list if no collector has left one, and an empty list if it is damaged. */
void environment_list_read(const char *socket_path, struct environment_list *out);
