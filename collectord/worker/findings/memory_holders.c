/* After an out-of-memory kill: the limit, and who holds the memory. Other users' processes are only
 * summed. */
#include <ctype.h>
#include <fcntl.h>

#include "collectord/base/cgroup.h"
#include "collectord/base/files.h"
#include "collectord/model/amounts.h"
#include "collectord/worker/findings/inquiry.h"

/* A part under this fraction of the limit is not worth a word. */
#define PART_DIVISOR 20

struct holders {
    size_t count;
    uint64_t bytes;
    uint64_t foreign_bytes;
    uint64_t largest_bytes;
    char largest[64];
};

static bool is_inside(pid_t pid, const char *folder) {
    auto_free char *listing = cgroup_listing(pid);
    auto_cgroup struct cgroup group = cgroup_find(listing, "memory");
    return group.folder && starts_with(group.folder, folder) &&
           strchr("/", group.folder[strlen(folder)]);
}

/* `folder` is a cgroup's, or NULL for the node. */
static struct holders find_holders(const char *folder, pid_t victim) {
    struct holders holders = {0};
    auto_closedir DIR *listing = listing_open(AT_FDCWD, "/proc");
    char status[STATUS_SIZE];
    for (const char *name; (name = listing_next(listing));) {
        pid_t pid = isdigit((unsigned char)*name) ? (pid_t)strtol(name, NULL, 10) : 0;
        if (!pid || pid == victim || pid == getpid() || (folder && !is_inside(pid, folder)) ||
            !read_text(status, sizeof status, "/proc/%d/status", pid))
            continue;
        uint64_t bytes = strtoull(status_field(status, "RssAnon"), NULL, 10) << 10;
        if (strtoul(status_field(status, "Uid"), NULL, 10) != getuid()) {
            holders.foreign_bytes += bytes;
            continue;
        }
        holders.count++;
        holders.bytes += bytes;
        if (bytes <= holders.largest_bytes)
            continue;
        holders.largest_bytes = bytes;
        const char *program = status + strlen("Name:\t");
        snprintf(holders.largest, sizeof holders.largest, "%.*s (pid %d)",
                 (int)strcspn(program, "\n"), program, pid);
    }
    return holders;
}

static char *add_part(char *text, uint64_t bytes, uint64_t limit, const char *holder) {
    char size[AMOUNT_TEXT_SIZE];
    return bytes > limit / PART_DIVISOR ? reconcat(text, text, *text ? ", " : "",
                                                   size_text(bytes, size), " in ", holder, NULL)
                                        : text;
}

static uint64_t peak_of(const struct cgroup *group) {
    return cgroup_number(group, group->is_version_1 ? "memory.max_usage_in_bytes" : "memory.peak",
                         NULL);
}

void find_memory_holders(struct inquiry *inquiry) {
    if (inquiry->summary->reason != REASON_OOM)
        return;
    const struct node_facts *node = &inquiry->capture->work->node;
    auto_cgroup struct cgroup group = cgroup_find(node->cgroups, "memory");
    /* A scheduler may have removed the job's groups by now, and then the limit is not known. */
    bool is_whole = group.folder && access(group.folder, F_OK) == 0;
    uint64_t limit = 0;
    /* Before Linux 5.19, version 2 keeps no peak. */
    while (group.folder && (!(limit = cgroup_memory_limit(&group)) ||
                            (peak_of(&group) ?: limit) < limit - limit / PART_DIVISOR))
        cgroup_go_up(&group);
    if (!group.folder && !is_whole)
        return;
    char info[STATUS_SIZE] = "\n";
    read_text(info + 1, sizeof info - 1, "/proc/meminfo");
    limit = group.folder ? limit : strtoull(status_field(info, "MemTotal"), NULL, 10) << 10;
    uint64_t shared = group.folder ? cgroup_number(&group, "memory.stat",
                                                   group.is_version_1 ? "total_shmem" : "shmem")
                                   : strtoull(status_field(info, "Shmem"), NULL, 10) << 10;
    struct holders others = find_holders(group.folder, (pid_t)inquiry->summary->pid);
    auto_free char *rest = string_printf("%zu more of the user's processes", others.count - 1);
    auto_free char *parts = add_part(xstrdup(""), node->killed_bytes, limit, "this process");
    parts = add_part(parts, others.largest_bytes, limit, others.largest);
    parts = add_part(parts, others.bytes - others.largest_bytes, limit, rest);
    parts = add_part(parts, others.foreign_bytes, limit, "other users' processes");
    parts = add_part(parts, shared, limit, "shared memory, such as /dev/shm");
    char size[AMOUNT_TEXT_SIZE];
    summary_add_finding(inquiry->summary, FINDING_MEMORY, "%s %s ran out%s%s%s%s",
                        group.folder ? "its cgroup's limit of" : "the node's",
                        size_text(limit, size), *parts ? ", with " : "", parts,
                        node->killed_bytes ? ""
                        : *parts           ? "; the rest was in processes that have ended"
                                           : ", in processes that have ended, such as this one",
                        group.folder ? "; ask for more, as by Slurm's --mem" : "");
}
