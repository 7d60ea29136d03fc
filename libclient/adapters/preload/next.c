#include "libclient/adapters/preload/next.h"

#include <dlfcn.h>
#include <errno.h>

#include "libclient/adapters/lookup.h"

struct next_functions next_functions;

#define FIND(name) \
    store_relaxed(&next_functions.real_##name, (__typeof__(name) *)dlsym(RTLD_NEXT, #name));
/* Before glibc 2.36, RTLD_NEXT finds a function's oldest version rather than its default one. */
#define FIND_DEFAULT(name) \
    store_relaxed(&next_functions.real_##name, (__typeof__(name) *)lookup_next(#name));

void next_find_all(void) {
    int saved_errno = errno;
    EACH_NEXT(FIND)
    EACH_VERSIONED_NEXT(FIND_DEFAULT)
    errno = saved_errno;
}

/* Or a wrapper's first call might be made by a signal handler. */
__attribute__((constructor)) static void find_at_load(void) {
    (void)NEXT(write);
}
