/* A verdict on one screen, whatever the job's size. */
#pragma once

#include "collectord/analysis/verdict.h"

/* `store` is named in the hint at the end, and may be NULL. */
void verdict_print(FILE *out, const struct verdict *verdict, const struct jobs *jobs,
                   const char *store);
