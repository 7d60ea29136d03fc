/* Writes to descriptors 1 and 2. The bytes are read only once the kernel has taken them. */
#include "libclient/adapters/preload/lines.h"
#include "libclient/adapters/preload/next.h"
#include "libclient/adapters/preload/output.h"
#include "libclient/adapters/preload/streams.h"

ssize_t wrap_write(int fd, const void *data, size_t size) WRAPPER(write);
ssize_t wrap_writev(int fd, const struct iovec *parts, int count) WRAPPER(writev);

static ssize_t write_to_descriptor(void *fd, const char *data, size_t size) {
    return NEXT(write)(*(int *)fd, data, size);
}

ssize_t wrap_write(int fd, const void *data, size_t size) {
    if (!descriptor_is_watched(fd))
        return NEXT(write)(fd, data, size);
    if (lines_may_be_hidden())
        return output_filter(descriptor_channel(fd), data, size, write_to_descriptor, &fd);
    ssize_t written = NEXT(write)(fd, data, size);
    if (written > 0)
        output_add(descriptor_channel(fd), data, (size_t)written);
    return written;
}

ssize_t wrap_writev(int fd, const struct iovec *parts, int count) {
    ssize_t written = NEXT(writev)(fd, parts, count);
    size_t left = written > 0 && descriptor_is_watched(fd) ? (size_t)written : 0;
    for (const struct iovec *part = parts; left; part++) {
        size_t size = min_size(left, part->iov_len);
        output_add(descriptor_channel(fd), part->iov_base, size);
        left -= size;
    }
    return written;
}
