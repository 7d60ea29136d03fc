/* The one reader of the kernel log. It hands on out-of-memory kills and GPU drivers' faults. */
#pragma once

#include "collectord/daemon/state.h"

/* Follows the log that the settings name, unless it does so already. */
void kernel_log_follow(struct collector *collector);
void kernel_log_free(struct kernel_log *log);

/* These accept NULL. */
bool kernel_log_is_followed(const struct kernel_log *log);
/* Acts now on every record that the loop has yet to come to. */
void kernel_log_catch_up(struct kernel_log *log);
/* The same, and waits no more for the rest of any fault. */
void kernel_log_flush(struct kernel_log *log);
