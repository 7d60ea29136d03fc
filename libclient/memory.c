#include "libclient/memory.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shm/util.h"

#define PROBE_STEP 4096
#define KERNEL_SIGSET_SIZE 8

/*
 * The kernel reads the set before it looks at `how`, so this changes nothing and tells EFAULT from
 * EINVAL. It needs no descriptor, and no sandbox denies it.
 */
static bool is_readable(struct memory_probe *probe, uint64_t address) {
    uint64_t page = address / PROBE_STEP * PROBE_STEP;
    if (page == 0)
        return false;
    if (page != probe->readable_page &&
        (syscall(SYS_rt_sigprocmask, -1L, page, NULL, KERNEL_SIGSET_SIZE) == 0 || errno != EINVAL))
        return false;
    probe->readable_page = page;
    return true;
}

/* Not memcpy(), which a sanitizer in the program would stop at the stack's red zones. */
__attribute__((no_sanitize_address)) static void copy_unchecked(char *to, uint64_t from,
                                                                size_t size) {
    typedef uint64_t __attribute__((may_alias, aligned(1))) word;
    size_t at = 0;
    for (; at + sizeof(word) <= size; at += sizeof(word))
        *(word *)(to + at) = *(const volatile word *)(from + at);
    for (; at < size; at++)
        to[at] = *(const volatile char *)(from + at);
}

size_t memory_copy(struct memory_probe *probe, uint64_t address, void *out, size_t size) {
    size_t done = 0;
    while (done < size && is_readable(probe, address + done)) {
        size_t step = min_size(size - done, PROBE_STEP - (address + done) % PROBE_STEP);
        copy_unchecked((char *)out + done, address + done, step);
        done += step;
    }
    return done;
}

bool memory_read(void *probe, uint64_t address, void *out, size_t size) {
    return memory_copy(probe, address, out, size) == size;
}
