/* Tells the out-of-memory killer from kill -9, which leave the same status. */
#pragma once

#include "collectord/daemon/state.h"

/* Whether oom_note_record() will hear of every victim in time. Otherwise cgroups are asked. */
void oom_use_kernel_log(struct collector *collector, bool is_usable);
/* `text` is any record of the kernel's, without its prefix. */
void oom_note_record(struct collector *collector, const char *text);
