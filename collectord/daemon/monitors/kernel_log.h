#pragma once

#include "collectord/daemon/state.h"

bool kernel_log_is_followed(const struct collector *collector);
