/* All that a job's page shows. The scripts in page/ are its only readers. */
#pragma once

#include <jansson.h>

#include "collectord/analysis/verdict.h"

json_t *page_data(const struct verdict *verdict);
