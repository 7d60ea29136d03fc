/* Copies what a backtrace needs into the segment. Async-signal-safe. */
#pragma once

#include <signal.h>

#include "shm/base/text.h"
#include "shm/format/site.h"
#include "shm/python/python_frames.h"

struct trigger {
    enum evidence_kind kind;
    const struct site *site;               /* may be NULL */
    const char *message;                   /* may be NULL */
    const siginfo_t *signal;               /* may be NULL */
    const ucontext_t *context;             /* NULL: the stack is that of the caller */
    const struct python_frames *traceback; /* NULL: the Python frames that the thread has now */
    bool interrupts_handler;               /* the program's own, of a crash whose evidence stands */
    uint64_t wording; /* tells apart the messages of one site, for the limit on markers; or 0 */
    bool may_be_handled;
    int abort_code;
};

/* The caller holds the lock. */
bool evidence_reserve_final(void);
void evidence_forget_parent(void);

/* The slot for the end of the process, in whatever state. NULL if there is no segment. */
struct evidence *evidence_final(void);
/* Takes that slot if it is free or provisional. */
bool evidence_claim_final(void);

/* Takes a slot, with a new sequence number, for an incident that the process survives. */
struct evidence *evidence_claim(struct segment_header *header);

void evidence_capture(struct evidence *evidence, const struct trigger *trigger);
void evidence_publish(struct evidence *evidence, enum evidence_state state);

bool evidence_is_unsaved(void);
