/* Short descriptions of frames and stacks. The caller frees each. */
#pragma once

#include "collectord/model/stacks.h"

/* "load_batch(...)" for a function with parameters, and "??" for an unknown one. A name that is
 * still long loses its template arguments too. */
char *frame_short_function(const struct stack_frame *frame);
/* The whole name, or if that is long the short one. */
char *function_display_name(const char *function);
/* "load_batch (io.c:88)". */
char *frame_label(const struct stack_frame *frame);
/* The call that a thread waits in, or `call` unless NULL, and then its innermost own frames. */
char *thread_gist(const struct stack_thread *thread, const char *call);
