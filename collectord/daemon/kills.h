/* Remembers which processes their own parents have said that they are ending. */
#pragma once

#include <stdbool.h>

#include "shm/message.h"

#define KILLS_KEPT 256

/* Pids are as the processes see them. */
struct kills {
    struct {
        pid_t parent;
        pid_t child; /* 0: all */
        int64_t at_ns;
    } items[KILLS_KEPT];
    size_t count;
};

/* `*kills` starts as NULL; the caller frees it. */
void kills_note(struct kills **kills, const struct message *message);
bool kills_explain(const struct kills *kills, pid_t parent, pid_t child);
