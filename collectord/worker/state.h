/* What a worker holds while it runs. */
#pragma once

#include "collectord/base/mapped_segment.h"
#include "collectord/worker/worker.h"

struct worker {
    struct work *work;
    struct mapped_segment segment;
    struct death death;
    pid_t folder_maker;
    struct outcome outcome;
    struct stacks *stacks; /* of the incident that it has captured, or NULL */
};
