#include "shm/format/lost_segments.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shm/base/text.h"
#include "shm/base/util.h"

void lost_segments_add(int directory, bool has_failure) {
    char buffer[32];
    struct text name = text_over(buffer, sizeof buffer);
    text_append(&name, LOST_SEGMENTS_PREFIX);
    text_append_number(&name, geteuid(), 10, 1);
    int fd =
        openat(directory, buffer, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (fd < 0)
        return;
    struct stat status;
    struct lost_segments *lost = MAP_FAILED;
    /* The page is reserved first, or a full tmpfs would answer with SIGBUS. */
    if (fstat(fd, &status) == 0 && status.st_uid == geteuid() && status.st_nlink == 1 &&
        fchmod(fd, 0600) == 0 && fallocate(fd, 0, 0, sizeof *lost) == 0)
        lost = mmap(NULL, sizeof *lost, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (lost != MAP_FAILED) {
        add_relaxed(has_failure ? &lost->failed : &lost->other, 1);
        munmap(lost, sizeof *lost);
    }
    close(fd);
}
