/* File systems that are full or silent, and mapped files that have changed under the process. */
#include <fcntl.h>
#include <mntent.h>
#include <signal.h>
#include <sys/statvfs.h>

#include "collectord/base/files.h"
#include "collectord/model/amounts.h"
#include "collectord/worker/findings/inquiry.h"
#include "collectord/worker/findings/probe.h"

#define FREE_BYTES_MAX ((uint64_t)1 << 20)
#define MOUNTS_MAX 64

struct survey {
    const struct inquiry *inquiry;
    struct probe *probe;
    dev_t *full; /* that have been named */
    size_t full_count;
};

/* In the process's own view of the files. */
static int open_path(const struct survey *survey, const char *path) {
    int root_fd = survey->inquiry->capture->snapshot.root_fd;
    probe_will_ask(survey->probe, FINDING_STORAGE, "the file system of", path);
    return openat(root_fd, root_fd < 0 ? path : path[1] ? path + 1 : ".", O_PATH | O_CLOEXEC);
}

/* A file that is gone has left its folder. */
static int open_file_or_folder(const struct survey *survey, const char *path) {
    int fd = open_path(survey, path);
    auto_free char *folder = xstrndup(path, (size_t)(path_base(path) - path));
    return fd >= 0 ? fd : open_path(survey, folder);
}

/* "is full (64 MiB)", for the caller to free; NULL if it has room beyond `needed`, or has been
 * named. */
static char *describe_if_full(struct survey *survey, int fd, uint64_t needed) {
    struct statvfs system;
    struct stat status;
    if (fstat(fd, &status) < 0 || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) ||
        fstatvfs(fd, &system) < 0 || !system.f_blocks || (system.f_flag & ST_RDONLY))
        return NULL;
    uint64_t total = system.f_blocks * system.f_frsize;
    bool lacks_bytes = (geteuid() ? system.f_bavail : system.f_bfree) * system.f_frsize <=
                       needed + min_size(FREE_BYTES_MAX, total / 100);
    if (!lacks_bytes && !(system.f_files && !system.f_favail))
        return NULL;
    for (size_t i = 0; i < survey->full_count; i++)
        if (survey->full[i] == status.st_dev)
            return NULL;
    *array_push(survey->full, survey->full_count) = status.st_dev;
    char size[AMOUNT_TEXT_SIZE];
    return lacks_bytes ? string_printf("is full (%s)", size_text(total, size))
                       : string_printf("has used up its %lu inodes", system.f_files);
}

static const char *remedy_for(const char *path) {
    return starts_with(path, SEGMENT_DIRECTORY) ? "; enlarge it, as by Docker's --shm-size" : "";
}

static void check_room(struct survey *survey, const char *path) {
    auto_close int fd = open_file_or_folder(survey, path);
    auto_free char *state = describe_if_full(survey, fd, 0);
    if (state)
        probe_add_finding(survey->probe, FINDING_DISK_FULL, "the file system of %s %s%s", path,
                          state, remedy_for(path));
}

static void check_mapped_file(struct survey *survey, const struct evidence *fault) {
    const struct mapping *mapping =
        snapshot_mapping_at(&survey->inquiry->capture->snapshot, fault->fault_address);
    if (!mapping || *mapping->path != '/')
        return;
    auto_close int fd = open_file_or_folder(survey, mapping->path);
    uint64_t offset = mapping->offset + fault->fault_address - mapping->start;
    struct stat status;
    bool is_there = !mapping->is_deleted && fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    if (is_there && offset >= (uint64_t)status.st_size) {
        probe_add_finding(survey->probe, FINDING_MAPPED_FILE,
                          "the address is at byte %lu of the mapped file %s, which has only %ld; "
                          "it was truncated, or never that long",
                          offset, mapping->path, status.st_size);
        return;
    }
    /* A deleted file's room has come back with the end of the process. */
    bool is_on_disk =
        !starts_with(mapping->path, "/memfd:") && strcmp(mapping->path, "/dev/zero") != 0;
    auto_free char *state = is_on_disk ? describe_if_full(survey, fd, is_there ? 0 : offset) : NULL;
    probe_add_finding(survey->probe, FINDING_MAPPED_FILE,
                      "the address is in the mapped file %s, %s%s%s", mapping->path,
                      state      ? "whose file system "
                      : is_there ? "which could not be read or written there"
                                 : "which has no name now, and was too short or had no room",
                      state ?: "", state ? remedy_for(mapping->path) : "");
}

static void check_overwritten(const struct survey *survey) {
    const struct snapshot *snapshot = &survey->inquiry->capture->snapshot;
    for (const struct module *module = snapshot->modules;
         module < snapshot->modules + snapshot->module_count; module++) {
        auto_close int fd = module->is_unrelocated ? open_path(survey, module->path) : -1;
        struct stat status;
        /* Files are dated by a clock that may be a tick behind. */
        if (fstat(fd, &status) == 0 &&
            status.st_ctim.tv_sec + 1 >= snapshot->started_ns / NS_PER_SECOND)
            probe_add_finding(survey->probe, FINDING_OVERWRITTEN,
                              "%s was overwritten after it was loaded, so the line may be "
                              "innocent; replace a library by mv or install, not cp",
                              module->path);
    }
}

/* The file that could not be written has often been closed again. */
static void check_mounts_under(struct survey *survey, const char *directory) {
    auto_free char *table = string_printf("/proc/%d/mounts", survey->inquiry->capture->work->pid);
    FILE *mounts = setmntent(table, "re") ?: setmntent("/proc/self/mounts", "re");
    auto_free char *prefix = concat(directory, "/", NULL);
    const struct mntent *mount;
    /* To open an automounter's folder would mount it. */
    for (size_t count = 0; mounts && count < MOUNTS_MAX && (mount = getmntent(mounts));)
        if (starts_with(mount->mnt_dir, prefix) && strcmp(mount->mnt_type, "autofs") != 0) {
            check_room(survey, mount->mnt_dir);
            count++;
        }
    if (mounts)
        endmntent(mounts);
}

void probe_files(const struct inquiry *inquiry, struct probe *probe) {
    struct survey survey = {.inquiry = inquiry, .probe = probe};
    const struct evidence *fault = inquiry_fault(inquiry);
    if (fault && fault->signal == SIGBUS && fault->signal_code == BUS_ADRERR)
        check_mapped_file(&survey, fault);
    if (fault)
        check_overwritten(&survey);
    for (size_t i = 0; i < inquiry->written_file_count; i++)
        check_room(&survey, inquiry->written_files[i]);
    bool lacks_space = MENTIONS(inquiry, "No space left");
    if (lacks_space || MENTIONS(inquiry, "shared memory", "shm", "bus error"))
        check_room(&survey, SEGMENT_DIRECTORY);
    /* A fault has nothing to do with a file system on which nothing is open. */
    const char *directory = inquiry->directory ?: inquiry->capture->reader->header.directory;
    if (*directory == '/' && !fault) {
        check_room(&survey, directory);
        check_mounts_under(&survey, directory);
    }
    if (lacks_space && !survey.full_count)
        check_mounts_under(&survey, "");
    free(survey.full);
}
