/* The verdict on a job as one HTML file that loads nothing. */
#pragma once

#include "collectord/analysis/verdict.h"

void verdict_page_write(FILE *out, const struct verdict *verdict);
