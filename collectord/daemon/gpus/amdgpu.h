/* What amdgpu shows of a GPU in sysfs. A read may block. */
#pragma once

#include "collectord/worker/gpu_samples.h"

/* False if the device is not amdgpu's. */
bool amdgpu_read(uint64_t device, struct gpu_reading *reading);
