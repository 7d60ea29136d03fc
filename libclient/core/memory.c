#include "libclient/core/memory.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "shm/base/util.h"

#define PROBE_STEP 4096
#define KERNEL_SIGSET_SIZE 8

/*
 * The kernel reads the set before it looks at `how`, so this changes nothing and tells EFAULT from
 * EINVAL. It needs no descriptor, and no sandbox denies it.
 */
static bool is_readable(uint64_t address) {
    uint64_t page = address / PROBE_STEP * PROBE_STEP;
    return page && syscall(SYS_rt_sigprocmask, -1L, page, NULL, KERNEL_SIGSET_SIZE) < 0 &&
           errno == EINVAL;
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

size_t memory_copy(uint64_t address, void *out, size_t size) {
    /* The kernel's copy is safe even against another thread's munmap(), but sandboxes deny it. */
    long copied = syscall(SYS_process_vm_readv, syscall(SYS_gettid), &(struct iovec){out, size}, 1L,
                          &(struct iovec){(void *)address, size}, 1L, 0L);
    if (copied >= 0 || errno == EFAULT)
        return copied < 0 ? 0 : (size_t)copied;
    size_t done = 0;
    while (done < size && is_readable(address + done)) {
        size_t step = min_size(size - done, PROBE_STEP - (address + done) % PROBE_STEP);
        copy_unchecked((char *)out + done, address + done, step);
        done += step;
    }
    return done;
}

bool memory_read(void *context, uint64_t address, void *out, size_t size) {
    struct memory_window *window = context;
    if (size > sizeof window->bytes)
        return memory_copy(address, out, size) == size;
    if (size > window->size || address - window->address > window->size - size) {
        window->address = address;
        window->size = memory_copy(address, window->bytes, sizeof window->bytes);
    }
    if (size <= window->size)
        memcpy(out, window->bytes + (address - window->address), size);
    return size <= window->size;
}
