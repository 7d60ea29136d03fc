/* Remembers which processes their own parents have said that they are ending, or found killed. */
#pragma once

#include <stdbool.h>

#include "shm/format/message.h"

#define KILLS_KEPT 256

/* Pids are as the processes see them. */
struct kills {
    struct {
        enum message_type type;
        pid_t parent;
        pid_t child; /* 0: all */
        int64_t at_ns;
    } items[KILLS_KEPT];
    size_t count;
};

/* `*kills` starts as NULL; the caller frees it. */
void kills_note(struct kills **kills, const struct message *message);
bool kills_has(const struct kills *kills, enum message_type type, pid_t parent, pid_t child);
