/* Where a rank is, in the form in which it is compared with the others. */
#pragma once

#include <jansson.h>

#include "collectord/base/string_index.h"
#include "collectord/store/reader.h"

struct incident_facts;

struct rank_stack {
    uint64_t key;   /* equal for ranks at the same place; 0: no stack */
    json_t *frames; /* innermost first; they end at the call into a library, whose inside varies */
    bool is_communicating;
    bool has_lines;
    bool waits_for_child;
};

/* Owns the frames, which ranks at one place share. Starts as zeros. */
struct stack_pool {
    struct string_index index;
    json_t **items;
    size_t count;
};

/* Thread-safe. Sets *problem, which the caller frees, if the file is damaged. */
struct rank_stack rank_stack_read(const struct incident_facts *facts, struct stack_pool *pool,
                                  char **problem);
void stack_pool_done(struct stack_pool *pool);

/* The innermost frame of the program's own, or NULL. */
const json_t *rank_stack_place(const struct rank_stack *stack);
