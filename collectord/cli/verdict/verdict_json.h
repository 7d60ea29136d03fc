/* A verdict as `job --json` prints it, and the parts that the page shares. */
#pragma once

#include <jansson.h>

#include "collectord/analysis/verdict.h"

json_t *verdict_json(const struct verdict *verdict);
json_t *sentences_json(const struct sentence *sentences, size_t count);
json_t *suspect_hosts_json(const struct finding *finding);
json_t *rank_list_json(const struct rank_list *list);
