#include "collectord/base/segment_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "shm/format/names.h"

struct mapping {
    char range[40];
    char inode[24];
    char name[SEGMENT_PATH_SIZE];
};

const char *descriptor_next_named(DIR *listing, const char *part) {
    for (const char *name; (name = listing_next(listing));) {
        char target[PATH_MAX] = "";
        if (readlinkat(dirfd(listing), name, target, sizeof target - 1) > 0 &&
            strstr(path_base(target), part))
            return name;
    }
    return NULL;
}

uint64_t segment_id_of_name(const char *name) {
    return strtoull(strrchr(name, '-') + 1, NULL, 16);
}

int open_if_shared_memory(int folder, const char *name, int flags) {
    auto_close int handle = openat(folder, name, O_PATH | O_CLOEXEC | (flags & O_NOFOLLOW));
    struct statx status;
    struct statfs file_system;
    /* FUSE does not ask its server about either on behalf of root, short of allow_other. */
    if (handle < 0 ||
        statx(handle, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_UID, &status) <
            0 ||
        fstatfs(handle, &file_system) < 0)
        return -errno;
    if (!S_ISREG(status.stx_mode) || file_system.f_type != TMPFS_MAGIC)
        return -EINVAL;
    auto_free char *path = string_printf("/proc/self/fd/%d", handle);
    /* Open as the owner, so that root needs no CAP_DAC_OVERRIDE. For others this does nothing. */
    setfsuid(status.stx_uid);
    int fd = open(path, (flags & O_ACCMODE) | O_CLOEXEC | O_NONBLOCK);
    int result = fd < 0 ? -errno : fd;
    setfsuid(geteuid());
    return result;
}

/*
 * A child of fork inherits its parent's mappings, except the inaccessible one that
 * segment_take_ownership() makes. Returns -ESRCH if the thread has no address space.
 */
static int find_owned_mapping(const char *thread, struct mapping *mapping) {
    auto_free char *path = concat(thread, "/maps", NULL);
    auto_fclose FILE *maps = fopen(path, "re");
    if (!maps)
        return errno == EACCES ? -EACCES : -ESRCH;
    auto_free char *line = NULL;
    int result = -ESRCH;
    for (size_t size = 0; getline(&line, &size, maps) > 0; result = -ENODATA) {
        const char *name = strstr(path_base(line), SEGMENT_NAME_PREFIX);
        if (name && sscanf(line, "%39s ---s %*s %*s %23s", mapping->range, mapping->inode) == 2 &&
            sscanf(name, "%47s", mapping->name) == 1 && segment_name_is_valid(mapping->name))
            return 0;
    }
    return result;
}

static int open_if_mapped(int folder, const char *path, const struct mapping *mapping) {
    int fd = open_if_shared_memory(folder, path, O_RDONLY);
    struct stat status;
    if (fd < 0 || (fstat(fd, &status) == 0 && status.st_ino == strtoull(mapping->inode, NULL, 10)))
        return fd;
    close(fd);
    return -ESTALE;
}

static int open_mapping(const char *thread, const struct mapping *mapping) {
    int fd = -ESTALE;
    auto_free char *descriptors = concat(thread, "/fd", NULL);
    auto_closedir DIR *listing = listing_open(AT_FDCWD, descriptors);
    for (const char *name; fd < 0 && (name = descriptor_next_named(listing, mapping->name));)
        fd = open_if_mapped(dirfd(listing), name, mapping);
    /* The program has closed its descriptors. The kernel keeps the last way for administrators. */
    auto_free char *by_name = concat(thread, "/root" SEGMENT_DIRECTORY "/", mapping->name, NULL);
    auto_free char *by_address = concat(thread, "/map_files/", mapping->range, NULL);
    if (fd < 0)
        fd = open_if_mapped(AT_FDCWD, by_name, mapping);
    if (fd >= 0)
        return fd;
    int last = open_if_mapped(AT_FDCWD, by_address, mapping);
    return last >= 0 ? last : fd == -EACCES ? fd : -ESTALE;
}

int segment_file_open(pid_t pid, uint64_t *id) {
    auto_free char *path = string_printf("/proc/%d/task", pid);
    auto_closedir DIR *threads = listing_open(AT_FDCWD, path);
    int result = -ENODATA;
    /* The main thread may have ended before the others. */
    for (const char *tid; (tid = listing_next(threads));) {
        auto_free char *thread = concat("/proc/", tid, NULL);
        struct mapping mapping;
        result = find_owned_mapping(thread, &mapping);
        if (result == 0 && (result = open_mapping(thread, &mapping)) >= 0)
            *id = segment_id_of_name(mapping.name);
        if (result != -ESRCH)
            break;
    }
    return result == -ESRCH ? -ENODATA : result;
}
