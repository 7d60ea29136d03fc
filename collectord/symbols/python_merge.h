/* Puts a thread's Python frames among its native ones. */
#pragma once

#include "collectord/symbols/frame_list.h"
#include "collectord/symbols/snapshot.h"

/* True if they are a traceback, which replaces the native frames. */
bool python_merge_frames(struct frame_list *list, const struct thread_copy *thread);
