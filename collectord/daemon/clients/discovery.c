#include "collectord/daemon/clients/discovery.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/base/proc.h"
#include "collectord/base/segment_file.h"
#include "collectord/daemon/clients/adoption.h"
#include "shm/format/owner.h"
#include "shm/format/segment.h"

static bool is_ours_to_take(const struct collector *collector, const struct stat *status,
                            const struct client_header *claims) {
    if (!collector->recovers)
        return geteuid() == 0 || status->st_uid == geteuid();
    if (status->st_uid != geteuid())
        return false;
    auto_close int other_collector = collector_connect(claims->socket, SOCK_NONBLOCK);
    return other_collector < 0;
}

/* True if process `pid` is the segment's user's, and is the one that the segment names. */
static bool identify_owner(pid_t pid, const struct stat *file, const struct client_header *claims,
                           struct identity *identity) {
    char status[STATUS_SIZE];
    auto_free char *namespace_path = string_printf("/proc/%d/ns/pid", pid);
    struct stat pid_namespace;
    if (!read_text(status, sizeof status, "/proc/%d/status", pid) ||
        status_inner_id(status, pid) != claims->pid ||
        (stat(namespace_path, &pid_namespace) == 0 &&
         pid_namespace.st_ino != claims->pid_namespace))
        return false;
    identity_from_status(identity, status);
    if (identity->uid == file->st_uid)
        return true;
    identity_done(identity);
    return false;
}

/* `holder` has it open, or is 0 if it was found by its name. Takes `fd` over. */
static void consider(struct collector *collector, int fd, pid_t holder) {
    struct stat status;
    if (fstat(fd, &status) < 0) {
        close_fd(&fd);
        return;
    }
    bool lives = segment_has_owner(fd);
    struct client_header claims = client_header_read(fd);
    /* A live segment without a header is just being made, and its process will connect. */
    bool takes = (claims.is_readable || !lives) && is_ours_to_take(collector, &status, &claims);
    pid_t pid = holder ? holder : claims.pid;
    /* With no process to ask, the worker gets no group but the file's. */
    struct identity identity;
    bool identified = takes && lives && identify_owner(pid, &status, &claims, &identity);
    if (!identified)
        identity = (struct identity){.uid = status.st_uid, .gid = status.st_gid};
    if (takes && (identified || !holder))
        client_adopt(collector, fd, &identity, identified ? pid : 0, -1);
    else
        close(fd);
}

void discover_segment(struct collector *collector, int fd) {
    consider(collector, fd, 0);
}

/* Reaches segments in a private /dev/shm, those whose name was removed, and memfds. */
static void search_process(struct collector *collector, const char *prefix, pid_t pid) {
    auto_free char *path = string_printf("/proc/%d/fd", pid);
    auto_closedir DIR *listing = listing_open(AT_FDCWD, path);
    for (const char *name; (name = descriptor_next_named(listing, prefix));)
        consider(collector, open_if_shared_memory(dirfd(listing), name, O_RDWR), pid);
}

void discover_segments(struct collector *collector) {
    char buffer[SEGMENT_PATH_SIZE];
    struct text prefix = text_over(buffer, sizeof buffer);
    if (collector->recovers)
        text_append(&prefix, SEGMENT_NAME_PREFIX);
    else
        text_append_segment_prefix(&prefix, collector->config->socket);

    auto_closedir DIR *processes = opendir("/proc");
    for (const char *name; (name = listing_next(processes));) {
        pid_t pid = (pid_t)strtol(name, NULL, 10);
        if (pid > 0 && pid != getpid())
            search_process(collector, prefix.data, pid);
    }
    auto_closedir DIR *names = opendir(SEGMENT_DIRECTORY);
    for (const char *name; (name = listing_next(names));)
        if (segment_name_is_valid(name) && strncmp(name, prefix.data, prefix.length) == 0)
            consider(collector, open_if_shared_memory(dirfd(names), name, O_RDWR | O_NOFOLLOW), 0);
}
