/* Copies the Python frames of a stopped process. */
#pragma once

#include "collectord/worker/live.h"

/* For each thread of the snapshot that has registers and no Python frames yet. */
void python_copy_frames(struct live_process *process, struct snapshot *snapshot);
