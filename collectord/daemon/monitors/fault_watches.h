/*
 * Brings a driver's fault to the processes that it concerns, and to their incidents. A watch
 * outlives its client for a while, since a fault may be read after the incident has been stored.
 */
#pragma once

#include "collectord/daemon/state.h"
#include "collectord/model/gpu_fault_list.h"

void fault_watches_deliver(struct collector *collector, const struct gpu_fault *fault);
/* Copies the process's GPUs, of which 0 is none. False if it has none. */
bool fault_watches_devices(struct client *client, uint64_t devices[DEVICE_COUNT],
                           bool *has_declared);
