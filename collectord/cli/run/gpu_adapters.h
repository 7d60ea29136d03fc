/* Has the GPU runtimes of the programs that we start load our adapters. */
#pragma once

#include <stdbool.h>

/* Says what is wrong when it returns false. */
bool gpu_adapters_prepare(bool quiet);
/* For a run of which no process has been traced. */
void gpu_adapters_explain_silence(void);
