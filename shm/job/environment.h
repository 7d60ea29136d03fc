/* Which environment variables may be recorded. Async-signal-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A list has a space between its names. A name that ends in '*' stands for all that start so. */
#define ENVIRONMENT_LIST_SIZE 2048
#define DEFAULT_ENVIRONMENT_LIST                                                     \
    "CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES HIP_VISIBLE_DEVICES OMP_NUM_THREADS " \
    "LD_PRELOAD LD_LIBRARY_PATH SLURM_JOB_NAME"

bool environment_list_has(const char *list, const char *name, size_t name_length);
