/* NVIDIA's management library, which is loaded if it is there. Any call may block for good. */
#pragma once

#include "collectord/worker/gpu_samples.h"

/* Loads it, and calls nothing. */
void nvml_load(void);
/* False if the device is not NVML's. */
bool nvml_read(uint64_t device, struct gpu_reading *reading);

/* From now on `on_xid` is called for that device's Xids, in a thread of its own. */
void nvml_follow(uint64_t device, void (*on_xid)(uint64_t device, unsigned xid));
