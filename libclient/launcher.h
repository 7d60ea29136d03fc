/* The job and rank, from the environment that a launcher sets. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* NULL if unset or empty, and in a set-id program. */
const char *variable(const char *name);

/* Negative if `text` is NULL or no rank. */
int32_t rank_parse(const char *text);

/* The name of the one that gives the rank, or NULL. */
const char *launcher_rank_variable(void);
int32_t launcher_rank(void);
void launcher_job(char *out, size_t size);
