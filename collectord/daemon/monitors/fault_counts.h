/* Tells the administrator of drivers' faults, whether or not they have hit a client. */
#pragma once

#include "collectord/daemon/state.h"
#include "collectord/model/gpu_fault.h"

/* Counts it, and logs it once for a burst if it concerns the hardware or a whole device. */
void fault_counts_add(struct collector *collector, const struct gpu_fault *fault);
