/* The steps that a worker's process takes as root, before any code of worker/ runs. */
#pragma once

#include "collectord/worker/worker.h"

_Noreturn void worker_start(struct work *work);
