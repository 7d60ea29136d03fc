/* Where a rank is, in the form in which it is compared with the others. */
#pragma once

#include "collectord/model/stacks.h"

struct incident_facts;

struct rank_stack {
    uint64_t key;               /* equal for ranks at the same place; 0: no stack */
    struct stack_thread thread; /* ends at the call into a library, whose inside varies */
    bool is_communicating;
    bool has_lines;
    bool waits_for_child;
};

/*
 * Ranks at one place share their frames, which `pool` owns. Thread-safe. Sets *problem, which the
 * caller frees, if the file is damaged.
 */
struct rank_stack rank_stack_read(const struct incident_facts *facts, struct stacks *pool,
                                  char **problem);
