/*
 * Matches a POSIX extended regular expression against bytes, in time linear in the text. Unlike
 * regexec() it takes no lock and allocates nothing, so it is async-signal-safe.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct matcher;

/* Not async-signal-safe. NULL if `source` is invalid, has a back-reference, or is too large. */
struct matcher *matcher_new(const char *source);
void matcher_free(struct matcher *matcher);

/* True if any part of the text matches. */
bool matcher_search(const struct matcher *matcher, const char *text, size_t length);
