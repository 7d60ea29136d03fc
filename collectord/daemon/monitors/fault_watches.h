/*
 * Brings a driver's fault to the processes that it concerns, and to their incidents. A watch
 * outlives its client for a while, since a fault may be read after the incident has been stored.
 */
#pragma once

#include "collectord/daemon/state.h"
#include "collectord/model/gpu_fault_list.h"

void fault_watches_deliver(struct collector *collector, const struct gpu_fault *fault);
