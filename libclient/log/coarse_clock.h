/* What the header's path needs under AFTERLOG_COARSE_CLOCK. */
#pragma once

#include "libclient/include/afterlog.h"

/* `vdso` is a handle of the kernel's own library, or NULL. */
void coarse_clock_start(void *vdso);
/* This thread's next record reads the counter. */
static inline void coarse_clock_renew(void) {
    afterlog_coarse_v1.stamp = 0;
}
