/*
 * CUPTI has one subscriber and one taker of activity records. A profiler in the program, such as
 * torch.profiler, gets each as soon as it asks.
 */
#pragma once

#include "libclient/adapters/cuda/nvidia.h"

/* Knows only the profilers that are loaded by now, and linked with CUPTI. */
void profilers_watch(CUpti_SubscriberHandle ours);
