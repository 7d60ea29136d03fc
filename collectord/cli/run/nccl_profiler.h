/* NCCL and RCCL load one profiler plugin, which a variable names. */
#pragma once

/* Names ours, unless the user or the site has named another, or none. */
void nccl_profiler_offer(void);
