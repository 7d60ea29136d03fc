#include "collectord/base/temporary.h"

#include <errno.h>
#include <fcntl.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"

const char *temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : P_tmpdir;
}

/* Not O_TMPFILE, which NFS and Lustre lack. */
int temporary_file_open(void) {
    auto_free char *path = concat(temporary_folder(), "/.afterlog-XXXXXX", NULL);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return -errno;
    unlink(path);
    return fd;
}

FILE *temporary_stream_open(void) {
    int fd = temporary_file_open();
    FILE *stream = fd < 0 ? NULL : fdopen(fd, "w+");
    if (!stream) {
        int error = fd < 0 ? -fd : errno;
        close_fd(&fd);
        errno = error;
    }
    return stream;
}
