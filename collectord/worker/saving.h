/* What a worker does once it is the client's user: decides what is an incident, and stores it. */
#pragma once

#include <jansson.h>

#include "collectord/worker/mapped_segment.h"
#include "collectord/worker/worker.h"

struct worker {
    struct work *work;
    struct mapped_segment segment;
    struct death death;
    pid_t folder_maker;
    struct outcome outcome;
    json_t *stacks;
};

/* The segment is mapped. Fills in the outcome. */
void worker_do_work(struct worker *worker);
