/* The environment variables of an incident. */
#pragma once

#include "collectord/model/json_values.h"
#include "shm/read/reader.h"

/* Keeps only those on `list`, since the client may have gone by an earlier one. NULL is empty. */
void summary_set_environment(json_t *summary, const struct segment_reader *reader,
                             const char *list);
