/* Finds the name that was probably meant. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct nearest {
    const char *typed;
    const char *name; /* NULL until the first offer */
    size_t distance;
};

/* `known` is in lower case. True if it is nearer than every earlier offer. */
bool nearest_offer(struct nearest *nearest, const char *known);
