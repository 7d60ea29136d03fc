#pragma once

#include <sys/queue.h>

/* Walks a sys/queue.h list whose current element may be freed. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `element` is a name */
#define FOREACH_SAFE(element, first, next_of)            \
    for (__typeof__(first) element = (first), following; \
         element && (following = next_of(element, link), 1); element = following)
/* NOLINTEND(bugprone-macro-parentheses) */
