#include "collectord/daemon/clients/client_header.h"

#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <unistd.h>

#include "shm/base/text.h"
#include "shm/base/util.h"
#include "shm/job/launch.h"

/* With pread(), since a mapping of a file that its user can truncate could raise SIGBUS. */
static bool read_range(int fd, struct segment_header *raw, size_t from, size_t to) {
    memset((char *)raw + from, 0, to - from);
    return pread(fd, (char *)raw + from, to - from, (off_t)from) == (ssize_t)(to - from);
}

struct client_header client_header_read(int segment_fd) {
    struct segment_header raw;
    if (!read_range(segment_fd, &raw, 0, offsetof(struct segment_header, executable)) ||
        raw.magic != SEGMENT_MAGIC)
        return (struct client_header){0};
    read_range(segment_fd, &raw, offsetof(struct segment_header, launch), sizeof raw);
    raw.run[sizeof raw.run - 1] = '\0';
    struct client_header header = {
        .is_readable = true,
        .flags = raw.flags,
        .has_python = raw.python_layout_address,
        .pid = raw.pid,
        .ancestors = {raw.parent_pid},
        .pid_namespace = raw.pid_namespace,
        .started = raw.started,
        .job = raw.launch.key,
        .rank = raw.rank,
        .may_have_peers = may_have_peers(&raw.launch, raw.rank),
        .run = hash_string(raw.run),
        .hang_group = raw.hang_group,
        .hang_timeout_ms = raw.hang_timeout_ms,
        .last_sequence = raw.last_sequence,
        .exception_sequence = raw.exception_sequence,
        .fatal_signal = raw.fatal_signal > 0 && raw.fatal_signal < NSIG ? raw.fatal_signal : 0,
        .exited = raw.exited,
        .exit_code = raw.exit_code & 0xff,
        .has_handled_sigterm = raw.handled_sigterm_ns,
        .ended_ns = raw.ended.realtime_ns,
    };
    memcpy(header.socket, raw.socket, sizeof header.socket - 1);
    memcpy(header.ancestors + 1, raw.ancestor_pids, sizeof raw.ancestor_pids);
    memcpy(header.devices, raw.device_addresses, sizeof header.devices);
    return header;
}

void client_header_take_place(struct client_header *header, const struct client_header *newer) {
    header->flags = newer->flags;
    header->job = newer->job;
    header->rank = newer->rank;
    header->may_have_peers = newer->may_have_peers;
}
