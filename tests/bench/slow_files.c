/* Preloaded, it makes each call that a file server would answer take a millisecond. */
#include <dlfcn.h>
#include <stddef.h>
#include <time.h>

/* Under another name in C, so that libc's declarations do not matter. All take up to four words. */
#define SLOW(name)                                                      \
    long slow_##name(long a, long b, long c, long d) __asm__(#name);    \
    long slow_##name(long a, long b, long c, long d) {                  \
        long (*real)(long, long, long, long) = dlsym(RTLD_NEXT, #name); \
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);        \
        return real(a, b, c, d);                                        \
    }

SLOW(open)
SLOW(openat)
SLOW(opendir)
SLOW(fdopendir)
SLOW(fstatat)
SLOW(lstat)
SLOW(stat)
SLOW(read)
