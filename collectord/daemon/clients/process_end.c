#include "collectord/daemon/clients/process_end.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "collectord/base/proc.h"
#include "shm/format/segment.h"

/* Newer than some distributions' headers: Linux 5.3, 6.5 and 6.15. */
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77
#endif

struct pidfd_facts {
    uint64_t mask;
    uint64_t cgroup_id;
    uint32_t ids[11];
    int32_t exit_code;
};

#define PIDFD_FACTS _IOWR(0xff, 11, struct pidfd_facts)
#define PIDFD_FACT_EXIT 8

static int status_after_reaping(int pidfd) {
    struct pidfd_facts facts = {.mask = PIDFD_FACT_EXIT};
    bool known =
        pidfd >= 0 && ioctl(pidfd, PIDFD_FACTS, &facts) == 0 && (facts.mask & PIDFD_FACT_EXIT);
    return known ? facts.exit_code : -1;
}

int death_wait_status(int pidfd, pid_t pid, uint64_t start_ticks) {
    /* /proc knows until the parent reaps, and the pidfd from then on, so ask in that order. */
    struct proc_stat stat;
    if (proc_stat_read(pid, &stat) && stat.start_ticks == start_ticks && stat.wait_status >= 0)
        return stat.wait_status;
    return status_after_reaping(pidfd);
}

void death_note(const struct death *death, int segment_fd) {
    struct noted_death noted = {death->realtime_ns,    death->wait_status, death_is_ignored(death),
                                death->never_replaced, death->oom,         0};
    char *header = mmap(NULL, SEGMENT_ALIGNMENT, PROT_READ | PROT_WRITE, MAP_SHARED, segment_fd, 0);
    if (header == MAP_FAILED)
        return;
    /* pwrite() would wait for a lock that the user can hold, and a store could raise SIGBUS. */
    process_vm_writev(
        getpid(), &(struct iovec){&noted, sizeof noted}, 1,
        &(struct iovec){header + offsetof(struct segment_header, noted_death), sizeof noted}, 1, 0);
    munmap(header, SEGMENT_ALIGNMENT);
}

int pidfd_for(int socket, pid_t pid) {
    int pidfd;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERPIDFD, &pidfd, &(socklen_t){sizeof pidfd}) == 0)
        return pidfd;
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

bool pidfd_has_ended(int pidfd) {
    struct pollfd process = {.fd = pidfd, .events = POLLIN};
    return poll(&process, 1, 0) == 1;
}

bool pidfd_may_be_same(int a, int b) {
    /* From Linux 6.9 each process has its own inode. Before that, all share one. */
    struct stat first;
    struct stat second;
    return fstat(a, &first) < 0 || fstat(b, &second) < 0 || first.st_ino == second.st_ino;
}
