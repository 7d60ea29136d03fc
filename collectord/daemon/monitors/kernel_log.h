/* The one reader of the kernel log. It hands on out-of-memory kills and GPU drivers' faults. */
#pragma once

#include "collectord/daemon/state.h"

bool kernel_log_is_followed(const struct collector *collector);
uint64_t kernel_log_overruns(const struct collector *collector);
