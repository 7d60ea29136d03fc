#include "libclient/core/shm_space.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shm/format/names.h"
#include "shm/format/segment.h"

#define SMALL_SIZE ((uint64_t)2 << 30)
#define SHARE 8
#define LEFTOVERS_SIZE_MAX (SMALL_SIZE / SHARE)
/* A header, the room for a crash, its first sites and a ring. */
#define NEW_SEGMENT_SIZE ((uint64_t)340 << 10)

struct space {
    uint64_t size; /* 0: it is missing */
    uint64_t free;
};

static struct space read_space(void) {
    struct statfs space;
    if (statfs(SEGMENT_DIRECTORY, &space) < 0)
        return (struct space){0};
    /* A tmpfs with no limit has no blocks. */
    if (!space.f_blocks)
        return (struct space){UINT64_MAX, UINT64_MAX};
    return (struct space){space.f_blocks * (uint64_t)space.f_bsize,
                          space.f_bavail * (uint64_t)space.f_bsize};
}

void shm_visit_segments(int directory, void (*visit)(void *context, const char *name),
                        void *context) {
    /* opendir() would allocate, and this may be a small signal stack. */
    _Alignas(struct dirent64) char entries[1024];
    lseek(directory, 0, SEEK_SET);
    for (long size; (size = syscall(SYS_getdents64, directory, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
            if (segment_name_is_valid(entry->d_name))
                visit(context, entry->d_name);
            at += entry->d_reclen;
        }
    }
}

struct tally {
    int directory;
    uint64_t size;
};

static void add_size(void *context, const char *name) {
    struct tally *tally = context;
    struct stat status;
    if (fstatat(tally->directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0)
        tally->size += (uint64_t)status.st_blocks * 512;
}

/* Of every process and user. */
static uint64_t size_of_segments(void) {
    struct tally tally = {open(SEGMENT_DIRECTORY, O_RDONLY | O_DIRECTORY | O_CLOEXEC), 0};
    shm_visit_segments(tally.directory, add_size, &tally);
    close(tally.directory);
    return tally.size;
}

static bool fits_in_share(struct space space, uint64_t share, uint64_t size) {
    return space.size - space.free + size <= share ||
           (space.free >= share + size && size_of_segments() + size <= share);
}

bool shm_space_is_small(void) {
    return read_space().size <= SMALL_SIZE;
}

bool shm_space_admits_segment(void) {
    struct space space = read_space();
    if (space.size > SMALL_SIZE)
        return space.free >= SEGMENT_HEADROOM;
    /* Half of the share is kept for segments to grow in. */
    return space.size && fits_in_share(space, space.size / SHARE / 2, NEW_SEGMENT_SIZE);
}

bool shm_space_admits_growth(size_t size) {
    struct space space = read_space();
    if (space.size > SMALL_SIZE)
        return space.free >= SEGMENT_HEADROOM / 2 + size;
    /* After a chroot it may be out of sight, and then only the kernel can refuse. */
    return !space.size || fits_in_share(space, space.size / SHARE, size);
}

struct leftover_bounds shm_space_for_leftovers(void) {
    struct space space = read_space();
    uint64_t share = space.size / SHARE;
    if (space.size > SMALL_SIZE)
        return (struct leftover_bounds){LEFTOVERS_SIZE_MAX, LEFTOVERS_SIZE_MAX};
    /* The next failure needs room too, and the next process a name. */
    return (struct leftover_bounds){share - share / 4, share / 4};
}
