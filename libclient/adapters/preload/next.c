#include "libclient/adapters/preload/next.h"

#include <dlfcn.h>
#include <errno.h>

struct next_functions next_functions;

#define FIND(name) \
    store_relaxed(&next_functions.real_##name, (__typeof__(name) *)dlsym(RTLD_NEXT, #name));

void next_find_all(void) {
    int saved_errno = errno;
    EACH_NEXT(FIND)
    errno = saved_errno;
}

/* Or a wrapper's first call might be made by a signal handler. */
__attribute__((constructor)) static void find_at_load(void) {
    (void)NEXT(write);
}
