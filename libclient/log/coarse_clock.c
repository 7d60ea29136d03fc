#include "libclient/log/coarse_clock.h"

#include <dlfcn.h>
#include <time.h>

#include "libclient/include/afterlog.h"
#include "shm/base/util.h"

#pragma weak dlsym

#if defined(__aarch64__)
#define VDSO_CLOCK "__kernel_clock_gettime"
#else
#define VDSO_CLOCK "__vdso_clock_gettime"
#endif

_Static_assert(CLOCK_MONOTONIC_COARSE == 6 && sizeof(struct timespec) == 2 * sizeof(int64_t),
               "inline ABI");

static int read_through_libc(int clock, int64_t *seconds_and_ns) {
    return clock_gettime(clock, (struct timespec *)seconds_and_ns);
}

__thread struct afterlog_coarse_v1 afterlog_coarse_v1 __attribute__((tls_model("initial-exec")));
int (*afterlog_clock_v1)(int clock, int64_t *seconds_and_ns) = read_through_libc;

void coarse_clock_start(void *vdso) {
    __typeof__(afterlog_clock_v1) own = vdso ? dlsym(vdso, VDSO_CLOCK) : NULL;
    if (own)
        store_relaxed(&afterlog_clock_v1, own);
}
