#include "libclient/leftovers.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shm/names.h"
#include "shm/owner.h"
#include "shm/util.h"

#define LEFTOVER_COUNT_MAX 128
#define LEFTOVER_SIZE_MAX ((size_t)256 << 20)
#define LEFTOVER_SHARE_OF_SHM 8
/* A start adds one segment and removes up to this many, so the excess drains at a bounded cost. */
#define REMOVALS_MAX 4

struct tally {
    size_t count;
    size_t size;
    struct timespec oldest_time;
    char oldest[SEGMENT_PATH_SIZE];
};

static bool is_before(struct timespec a, struct timespec b) {
    return a.tv_sec != b.tv_sec ? a.tv_sec < b.tv_sec : a.tv_nsec < b.tv_nsec;
}

static void count_if_dead(struct tally *tally, int directory, const char *name) {
    int fd = openat(directory, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return;
    struct stat status;
    if (fstat(fd, &status) == 0 && status.st_uid == geteuid() && !segment_has_owner(fd)) {
        if (tally->count++ == 0 || is_before(status.st_mtim, tally->oldest_time)) {
            tally->oldest_time = status.st_mtim;
            copy_string(tally->oldest, sizeof tally->oldest, name);
        }
        tally->size += (size_t)status.st_blocks * 512;
    }
    close(fd);
}

static struct tally tally_dead(int directory) {
    /* opendir() would allocate. */
    static _Alignas(struct dirent64) char entries[8192];
    struct tally tally = {0};
    lseek(directory, 0, SEEK_SET);
    for (long size; (size = syscall(SYS_getdents64, directory, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
            if (segment_name_is_valid(entry->d_name))
                count_if_dead(&tally, directory, entry->d_name);
            at += entry->d_reclen;
        }
    }
    return tally;
}

void leftovers_trim(void) {
    int directory = open(SEGMENT_DIRECTORY, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return;
    struct statfs space;
    size_t size_max = LEFTOVER_SIZE_MAX;
    if (fstatfs(directory, &space) == 0 && space.f_blocks)
        size_max =
            min_size(size_max, space.f_blocks * (size_t)space.f_bsize / LEFTOVER_SHARE_OF_SHM);
    for (int i = 0; i < REMOVALS_MAX; i++) {
        struct tally tally = tally_dead(directory);
        if (tally.count <= LEFTOVER_COUNT_MAX && tally.size <= size_max)
            break;
        unlinkat(directory, tally.oldest, 0);
        if (tally.count == LEFTOVER_COUNT_MAX + 1 && tally.size <= size_max)
            break;
    }
    close(directory);
}
