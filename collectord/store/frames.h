/* Tells a program's own frames from those of afterlog and the language runtimes. */
#pragma once

#include "collectord/store/support.h"

/* afterlog's, or the C++ standard library's. */
bool frame_is_hidden(const json_t *frame);
bool frame_is_c_runtime(const json_t *frame);
/* Neither hidden nor the C runtime's. */
bool frame_is_own(const json_t *frame);

/* The innermost own frame, or NULL. */
const json_t *thread_own_frame(const json_t *thread);
