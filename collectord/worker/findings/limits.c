/* Resources at their limits. Where the process is gone, its own complaint is the evidence. */
#include <ctype.h>
#include <fcntl.h>
#include <sys/resource.h>

#include "collectord/base/cgroup.h"
#include "collectord/base/files.h"
#include "collectord/model/amounts.h"
#include "collectord/worker/findings/inquiry.h"

/* What failed may have given a little back on its way out. */
static bool is_near(uint64_t used, uint64_t limit) {
    return limit && used >= limit - limit / 32;
}

static void find_descriptors(const struct inquiry *inquiry) {
    uint64_t limit = inquiry_limit(inquiry, RLIMIT_NOFILE);
    if (is_near(inquiry->descriptor_count, limit))
        summary_add_finding(inquiry->summary, FINDING_DESCRIPTORS,
                            "%lu of %lu descriptors are open; close some, or raise `ulimit -n`",
                            min_size(inquiry->descriptor_count, limit), limit);
    else if (limit && MENTIONS(inquiry, "Too many open files") &&
             !MENTIONS(inquiry, "open files in system"))
        summary_add_finding(inquiry->summary, FINDING_DESCRIPTORS,
                            "it ran out of its %lu descriptors; close some, or raise `ulimit -n`",
                            limit);
}

/* A limit that is beyond the node's memory, and far from being reached, has refused nothing
 * sensible. */
static void find_memory_limit(const struct inquiry *inquiry, int resource, uint64_t used,
                              const char *what, const char *option) {
    uint64_t limit = inquiry_limit(inquiry, resource);
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
    char sizes[2][AMOUNT_TEXT_SIZE];
    if (!is_near(used, limit) &&
        !(limit && (limit < memory || used >= limit / 2) &&
          (MENTIONS(inquiry, "bad_alloc", "MemoryError", "Cannot allocate memory",
                    "memory exhausted", "failed to map segment") ||
           (used >= limit / 2 && MENTIONS(inquiry, "start new thread", "pthread_create")))))
        return;
    auto_free char *use =
        used ? concat(", of which it has mapped ", size_text(used, sizes[0]), NULL) : NULL;
    summary_add_finding(inquiry->summary, FINDING_ADDRESS_SPACE,
                        "its %s is limited to %s%s; raise `ulimit %s`", what,
                        size_text(limit, sizes[1]), use ?: "", option);
}

static void find_locked_memory(const struct inquiry *inquiry) {
    uint64_t limit = inquiry_limit(inquiry, RLIMIT_MEMLOCK);
    char sizes[2][AMOUNT_TEXT_SIZE];
    /* One that is past its limit is exempt from it. */
    if (!limit || inquiry->locked_bytes > limit ||
        !(is_near(inquiry->locked_bytes, limit) ||
          MENTIONS(inquiry, "ibv_reg_mr*fail", "ibv_create_[cq][qp]*fail",
                   "mlock*Cannot allocate memory", "mlock*not permitted")))
        return;
    auto_free char *use =
        inquiry->locked_bytes
            ? concat(", of which it holds ", size_text(inquiry->locked_bytes, sizes[0]), NULL)
            : NULL;
    summary_add_finding(inquiry->summary, FINDING_LOCKED_MEMORY,
                        "its locked memory, which RDMA needs, is limited to %s%s; raise `ulimit "
                        "-l`, or slurmd's LimitMEMLOCK",
                        size_text(limit, sizes[1]), use ?: "");
}

/* The kernel counts a user's threads against RLIMIT_NPROC. */
static uint64_t count_threads_beside(pid_t pid) {
    auto_closedir DIR *listing = listing_open(AT_FDCWD, "/proc");
    char status[STATUS_SIZE];
    uint64_t count = 0;
    for (const char *name; (name = listing_next(listing));)
        if (isdigit((unsigned char)*name) && strtol(name, NULL, 10) != pid &&
            read_text(status, sizeof status, "/proc/%s/status", name) &&
            strtoul(status_field(status, "Uid"), NULL, 10) == getuid())
            count += strtoull(status_field(status, "Threads"), NULL, 10);
    return count;
}

static void find_thread_limit(const struct inquiry *inquiry) {
    bool complains = MENTIONS(inquiry, "Resource temporarily unavailable", "start new thread",
                              "pthread_create", "create native thread");
    auto_cgroup struct cgroup group = cgroup_find(inquiry->capture->work->node.cgroups, "pids");
    for (; group.folder; cgroup_go_up(&group)) {
        uint64_t limit = cgroup_number(&group, "pids.max", NULL);
        /* The event counts refusals since the group was made. */
        if (limit && cgroup_number(&group, "pids.events", "max") &&
            (complains || is_near(cgroup_number(&group, "pids.current", NULL), limit))) {
            summary_add_finding(inquiry->summary, FINDING_THREADS,
                                "its cgroup refused a thread or process past its limit of %lu; "
                                "start fewer, or raise pids.max",
                                limit);
            return;
        }
    }
    uint64_t limit = inquiry_limit(inquiry, RLIMIT_NPROC);
    if (!complains || !limit || getuid() == 0)
        return;
    /* The process has been released, and may be gone. */
    uint64_t count = count_threads_beside(inquiry->capture->work->pid) + inquiry->thread_count;
    if (is_near(count, limit) || (!inquiry->mapped_bytes && !inquiry_limit(inquiry, RLIMIT_AS) &&
                                  MENTIONS(inquiry, "thread")))
        summary_add_finding(inquiry->summary, FINDING_THREADS,
                            "the user may have %lu threads and processes on this node; start "
                            "fewer, or raise `ulimit -u`",
                            limit);
}

void find_limits(struct inquiry *inquiry) {
    find_descriptors(inquiry);
    find_memory_limit(inquiry, RLIMIT_AS, inquiry->mapped_bytes, "address space", "-v");
    find_memory_limit(inquiry, RLIMIT_DATA, inquiry->data_bytes, "data segment", "-d");
    find_locked_memory(inquiry);
    find_thread_limit(inquiry);
    /* A quota cannot be asked for without privilege on every file system. */
    if (MENTIONS(inquiry, "Disk quota exceeded"))
        summary_add_finding(inquiry->summary, FINDING_QUOTA,
                            "a disk quota is used up; see `quota -s`, or on Lustre `lfs quota`");
}
