/* The few facts of a saved incident that go to the journal and to the on_incident command. */
#pragma once

#include "collectord/model/stacks.h"
#include "collectord/model/summary.h"

enum notice_field {
    NOTICE_ID,
    NOTICE_REASON,
    NOTICE_SIGNAL,
    NOTICE_EXIT_CODE,
    NOTICE_PID,
    NOTICE_EXECUTABLE,
    NOTICE_JOB,
    NOTICE_RANK,
    NOTICE_FUNCTION,
    NOTICE_FILE,
    NOTICE_LINE,
    NOTICE_FIELD_COUNT,
};

/* Empty where unknown. It comes from a worker, so the main loop trusts none of its bytes. */
struct notice {
    char fields[NOTICE_FIELD_COUNT][512];
    uint8_t is_clean_exit;
};

/* `thread` is the first of its stacks, or NULL. */
void notice_init(struct notice *notice, const struct summary *summary,
                 const struct stack_thread *thread);
