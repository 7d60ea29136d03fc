/*
 * Follows each thread's calls. Only the outermost is traced and can fail, since that is the one the
 * program made. Work is found in the driver's calls at any depth, since the runtime uses them too.
 */
#pragma once

#include <stdbool.h>

#include "libclient/adapters/cuda/nvidia.h"

/* Getters and polls are traced too. Set before the first call. */
extern bool calls_trace_queries;

void calls_enter(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData *data,
                 bool follows_work);
void calls_exit(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData *data);
