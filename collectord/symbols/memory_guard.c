#include "collectord/symbols/memory_guard.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <time.h>

#include "collectord/base/cgroup.h"
#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "shm/base/clock.h"

#define CHECK_SIGNAL SIGVTALRM
#define LIMITS_MAX 16
/* For what is taken between two checks, and for storing the incident. */
#define MARGIN ((uint64_t)2 << 20)
/* The next check comes before the rest could be gone at this speed. */
#define FASTEST_BYTES_PER_NS 8
#define INTERVAL_MIN_NS (NS_PER_MS / 4)
#define INTERVAL_MAX_NS (50 * NS_PER_MS)

/* Version 2, then version 1. */
static const struct hierarchy {
    const char *usage;
    const char *cached[2]; /* keys in memory.stat */
    const char *unwritten[2];
} hierarchies[] = {
    {"memory.current",
     {"\ninactive_file ", "\nactive_file "},
     {"\nfile_dirty ", "\nfile_writeback "}},
    {"memory.usage_in_bytes",
     {"\ntotal_inactive_file ", "\ntotal_active_file "},
     {"\ntotal_dirty ", "\ntotal_writeback "}},
};

/* The cgroups that have a limit, with their files open for a signal handler to read. */
struct limits {
    struct memory_limit {
        const struct hierarchy *hierarchy;
        uint64_t bytes;
        int usage_fd;
        int stat_fd;
    } each[LIMITS_MAX];
    size_t count;
};

static struct {
    struct limits limits;
    int statm_fd;
    uint64_t own_at_start;
    timer_t timer;
} guard;

static uint64_t less(uint64_t a, uint64_t b) {
    return a - min_size(a, b);
}

static void limits_open(struct limits *limits) {
    auto_free char *listing = cgroup_listing(getpid());
    auto_cgroup struct cgroup group = cgroup_find(listing, "memory");
    for (limits->count = 0; group.folder && limits->count < LIMITS_MAX; cgroup_go_up(&group)) {
        const struct hierarchy *hierarchy = &hierarchies[group.is_version_1];
        uint64_t bytes = cgroup_memory_limit(&group);
        auto_close int folder = bytes ? open(group.folder, O_PATH | O_CLOEXEC) : -1;
        if (bytes)
            limits->each[limits->count++] = (struct memory_limit){
                hierarchy, bytes, openat(folder, hierarchy->usage, O_RDONLY | O_CLOEXEC),
                openat(folder, "memory.stat", O_RDONLY | O_CLOEXEC)};
    }
}

/* Returns the same buffer each time. */
static char *read_again(int fd) {
    static char text[8192];
    ssize_t size = pread(fd, text, sizeof text - 1, 0);
    text[size > 0 ? size : 0] = '\0';
    return text;
}

static uint64_t sum_of(const char *text, const char *const keys[2]) {
    uint64_t sum = 0;
    for (size_t i = 0; i < 2; i++) {
        const char *line = strstr(text, keys[i]);
        sum += line ? strtoull(line + strlen(keys[i]), NULL, 10) : 0;
    }
    return sum;
}

static uint64_t headroom_of(const struct limits *limits) {
    uint64_t least = UINT64_MAX;
    for (const struct memory_limit *limit = limits->each; limit < limits->each + limits->count;
         limit++) {
        const char *stat = read_again(limit->stat_fd);
        uint64_t reclaimable =
            less(sum_of(stat, limit->hierarchy->cached), sum_of(stat, limit->hierarchy->unwritten));
        uint64_t usage = strtoull(read_again(limit->usage_fd), NULL, 10);
        least = min_size(least, less(limit->bytes, less(usage, reclaimable)));
    }
    return least;
}

uint64_t memory_headroom(void) {
    struct limits limits;
    limits_open(&limits);
    uint64_t headroom = headroom_of(&limits);
    for (size_t i = 0; i < limits.count; i++) {
        close_fd(&limits.each[i].usage_fd);
        close_fd(&limits.each[i].stat_fd);
    }
    return headroom;
}

/* Resident pages, less those of files. */
static uint64_t own_bytes(void) {
    char *next = read_again(guard.statm_fd);
    uint64_t pages[3];
    for (size_t i = 0; i < ARRAY_SIZE(pages); i++)
        pages[i] = strtoull(next, &next, 10);
    return less(pages[1], pages[2]) * (uint64_t)getpagesize();
}

static void check(int signal) {
    (void)signal;
    int saved_errno = errno;
    uint64_t spare =
        less(headroom_of(&guard.limits), MARGIN + less(own_bytes(), guard.own_at_start));
    if (!spare)
        _exit(EXIT_SHORT_OF_MEMORY);
    uint64_t wait_ns = min_size(INTERVAL_MIN_NS + spare / FASTEST_BYTES_PER_NS, INTERVAL_MAX_NS);
    timer_settime(guard.timer, 0, &(struct itimerspec){.it_value.tv_nsec = (long)wait_ns}, NULL);
    errno = saved_errno;
}

void memory_guard_start(void) {
    limits_open(&guard.limits);
    if (!guard.limits.count)
        return;
    guard.statm_fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    guard.own_at_start = own_bytes();
    sigaction(CHECK_SIGNAL, &(struct sigaction){.sa_handler = check, .sa_flags = SA_RESTART}, NULL);
    timer_create(CLOCK_MONOTONIC,
                 &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = CHECK_SIGNAL},
                 &guard.timer);
    check(0);
}
