/* Finds the kernel's own words in a line of its log. */
#pragma once

#include <stdbool.h>

/*
 * Skips the prefix of /dev/kmsg, or else those of dmesg and syslog unless `needs_kmsg_prefix`.
 * Returns NULL if a prefix shows that the line is not from the kernel.
 */
const char *kernel_record_text(const char *line, bool needs_kmsg_prefix);
