/* A verdict in one sentence, once its ranks are grouped. The caller frees it. */
#pragma once

#include "collectord/analysis/verdict.h"

char *summary_of_failure(const struct verdict *verdict);
char *summary_of_hang(const struct verdict *verdict);
