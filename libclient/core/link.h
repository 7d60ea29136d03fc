/* The connection to the collector. Async-signal-safe, and only link_wait() waits. */
#pragma once

#include "shm/format/message.h"
#include "shm/format/segment.h"

struct collector_facts {
    uint32_t crash_timeout_ms;
    char host[72];
};

/* The caller holds the lock. False if no collector listens. */
bool link_open(void);
/* The same, and it hands the segment over unless that is done. */
bool link_connect(void);
void link_forget_parent(void);

/* Names the collector as the process that may trace us under Yama, in place of any other. */
void link_allow_tracing(void);
/*
 * The same, and again for a restarted collector. Only for a dying process: one that goes on may
 * need the tracer that its MPI library has named.
 */
void link_allow_tracing_to_the_end(void);

/* False if no collector is listening. */
bool link_notify(enum message_type type);
struct collector_facts link_facts(void);

/* Waits until the evidence is no longer held. Returns 0, -ETIMEDOUT or -ENOTCONN. */
int link_wait(struct evidence *evidence, uint32_t sequence, int64_t deadline_ns);

/* Tells the collector of a child's death: `type` is MESSAGE_KILLS or MESSAGE_KILLED. */
void link_announce(enum message_type type, pid_t parent, pid_t child);
