/* Tells the administrator of drivers' faults, whether or not they have hit a client. */
#pragma once

#include <jansson.h>

#include "collectord/daemon/state.h"
#include "collectord/model/gpu_fault.h"

/* Counts it, and logs it once for a burst if it concerns the hardware or a whole device. */
void fault_counts_add(struct collector *collector, const struct gpu_fault *fault);

/* [{driver device code blame count}] */
json_t *fault_counts_json(const struct collector *collector);
