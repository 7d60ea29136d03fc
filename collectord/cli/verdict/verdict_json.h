/* A verdict as `job --json` prints it, and the parts that the page shares. */
#pragma once

#include <jansson.h>

#include "collectord/analysis/verdict.h"

json_t *verdict_json(const struct verdict *verdict);
json_t *notes_json(const struct finding *finding);
json_t *rank_list_json(const struct rank_list *list);
