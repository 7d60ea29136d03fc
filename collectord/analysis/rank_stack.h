/* Where a rank is, in the form in which it is compared with the others. */
#pragma once

#include <jansson.h>

#include "collectord/analysis/facts.h"

struct rank_stack {
    uint64_t key;   /* equal for ranks at the same place; 0: no stack */
    json_t *frames; /* innermost first; they end at the call into a library, whose inside varies */
    bool is_communicating;
    bool has_lines;
    bool waits_for_child;
};

/* Ranks at one place share their frames, which `pool` owns. Thread-safe. */
struct rank_stack rank_stack_read(const struct incident_facts *facts, json_t *pool);

/* The innermost frame of the program's own, or NULL. */
const json_t *rank_stack_place(const struct rank_stack *stack);
