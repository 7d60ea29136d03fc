#include "collectord/worker/forks.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "shm/format/owner.h"

static bool is_running_fork(pid_t pid) {
    struct proc_stat stat;
    return proc_stat_read(pid, &stat) && stat.only_forked && !stat.exiting;
}

size_t forks_report(const struct work *work) {
    struct packet packet = {.type = PACKET_FORKS};
    size_t child_count = 0;
    size_t fork_count = 0;
    auto_free char *tasks = string_printf("/proc/%d/task", work->pid);
    auto_closedir DIR *threads = listing_open(AT_FDCWD, tasks);
    auto_free char *word = NULL;
    size_t size = 0;
    for (const char *tid; (tid = listing_next(threads));) {
        auto_free char *path = concat(tasks, "/", tid, "/children", NULL);
        auto_fclose FILE *children = fopen(path, "re");
        for (; children && getdelim(&word, &size, ' ', children) > 0; child_count++) {
            pid_t pid = (pid_t)strtol(word, NULL, 10);
            if (fork_count < work->dump->children_max && is_running_fork(pid))
                packet.forks[fork_count++] = pid;
        }
    }
    if (fork_count)
        packet_send(work->channel, &packet);
    return child_count;
}

static int64_t age_ns(pid_t pid) {
    struct proc_stat stat;
    return proc_stat_read(pid, &stat)
               ? clock_ns(CLOCK_BOOTTIME) -
                     (int64_t)stat.start_ticks * (NS_PER_SECOND / sysconf(_SC_CLK_TCK))
               : 0;
}

/* What a fork would have written itself. */
static void describe_fork(struct segment_header *out, const struct segment_header *parent,
                          pid_t pid) {
    char status[STATUS_SIZE];
    read_text(status, sizeof status, "/proc/%d/status", pid);
    out->magic = SEGMENT_MAGIC;
    out->version = SEGMENT_VERSION;
    out->machine = MACHINE;
    out->size = out->header_size = (uint32_t)round_up(sizeof *out, SEGMENT_ALIGNMENT);
    out->id = parent->id;
    out->clock = parent->clock;
    out->flags = SEGMENT_FLAG_FORKED | SEGMENT_FLAG_HELPER;
    out->started.realtime_ns = clock_ns(CLOCK_REALTIME) - age_ns(pid);
    out->pid = status_inner_id(status, pid);
    out->rank = parent->rank;
    out->launch = parent->launch;
    out->python_layout_address = parent->python_layout_address;
    /* From the job's name to the annotations. */
    memcpy((char *)out + offsetof(struct segment_header, job),
           (const char *)parent + offsetof(struct segment_header, job),
           offsetof(struct segment_header, error_sites) - offsetof(struct segment_header, job));
}

/* The lock that tells a living process must be on another description than the reader's. */
static int take_ownership(int fd) {
    auto_free char *path = string_printf("/proc/self/fd/%d", fd);
    auto_close int again = open(path, O_RDWR | O_CLOEXEC);
    return again < 0 ? -errno : segment_take_ownership(again);
}

int forks_stand_in(struct worker *worker) {
    struct mapped_segment *segment = &worker->segment;
    size_t size = round_up(sizeof(struct segment_header), SEGMENT_ALIGNMENT);
    auto_free struct segment_header *header = xcalloc(1, size);
    describe_fork(header, &segment->reader.header, worker->work->pid);
    mapped_segment_unmap(segment);
    segment->fd = memfd_create("fork", MFD_CLOEXEC);
    if (segment->fd < 0 || write(segment->fd, header, size) != (ssize_t)size)
        return -ENOMEM;
    return take_ownership(segment->fd) ?: mapped_segment_map(segment);
}
