/* Puts a thread's Python frames among its native ones. */
#pragma once

#include <jansson.h>

#include "collectord/symbols/snapshot.h"

/* True if they are a traceback, which replaces the native frames. */
bool python_merge_frames(json_t *frames, const struct thread_copy *thread);
