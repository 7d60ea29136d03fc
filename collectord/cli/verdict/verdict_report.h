/* A verdict on one screen, whatever the job's size. */
#pragma once

#include <stdio.h>

#include "collectord/analysis/jobs.h"
#include "collectord/analysis/verdict.h"
#include "collectord/cli/report/report.h"

/* The sentence with its time in the local zone. The caller frees it. */
char *sentence_text(const struct sentence *sentence);

/* `store` is named in the hint at the end, and may be NULL. */
void verdict_print(FILE *out, const struct verdict *verdict, const struct jobs *jobs,
                   const struct report_options *options);
