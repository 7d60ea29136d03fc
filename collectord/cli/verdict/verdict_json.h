/* A verdict as `job --json` prints it, and the parts that the page shares. */
#pragma once

#include <jansson.h>

#include "collectord/analysis/verdict.h"

json_t *verdict_json(const struct verdict *verdict);
json_t *sentences_json(const struct sentence *sentences, size_t count);
json_t *host_list_json(const struct host_list *list);
/* Null for NULL or "". */
json_t *json_stored(const char *escaped);
json_t *rank_list_json(const struct rank_list *list);
