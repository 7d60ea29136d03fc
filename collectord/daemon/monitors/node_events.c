#include "collectord/daemon/monitors/node_events.h"

#include <fnmatch.h>

#include "collectord/base/cgroup.h"
#include "collectord/base/memory.h"
#include "collectord/daemon/monitors/monitors.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-:"
#define MLX5 "mlx5_core ????:??:??.[0-7]*"

/*
 * Some of the kernel's lines start with a process's name, of 15 bytes that its user has chosen. So
 * each pattern has more than that before its first wildcard, or is a kind that drains no node.
 */
static const struct pattern {
    const char *line;
    enum finding_kind kind;
    const char *text;
    const char *before_name; /* of a device or server, which ends our text; or NULL */
} patterns[] = {
    {"INFO: task * blocked for more than * seconds*", FINDING_KERNEL, "a hung task", NULL},
    {"watchdog: BUG: soft lockup - CPU#*", FINDING_KERNEL, "a processor that was locked up", NULL},
    {"VFS: file-max limit * reached*", FINDING_KERNEL, "that the node has run out of open files",
     NULL},
    {"mce: \\[Hardware Error\\]: *", FINDING_KERNEL,
     "a machine check, which may have been corrected", NULL},
    {"Memory failure: 0x*", FINDING_HARDWARE, "a memory error that could not be corrected", NULL},
    {"critical medium error, dev *", FINDING_HARDWARE, "unreadable sectors on disk ", "dev "},
    {"blk_update_request: critical medium error, dev *", FINDING_HARDWARE,
     "unreadable sectors on disk ", "dev "},
    {"I/O error, dev *", FINDING_STORAGE, "an I/O error on disk ", "dev "},
    {"blk_update_request: I/O error, dev *", FINDING_STORAGE, "an I/O error on disk ", "dev "},
    {"Buffer I/O error on dev *", FINDING_STORAGE, "an I/O error on disk ", "dev "},
    {"EXT4-fs (*): Remounting filesystem read-only*", FINDING_STORAGE,
     "that errors left a file system read-only on ", "("},
    {"nfs: server * not responding*", FINDING_STORAGE, "no answer from the NFS server ", "server "},
    {"Lustre: *: Connection to * was lost*", FINDING_STORAGE, "a lost connection to Lustre's ",
     "Connection to "},
    {"LustreError: *: This client was evicted by *", FINDING_STORAGE,
     "that the node was evicted by Lustre's ", "evicted by "},
    {MLX5 "device's health compromised*", FINDING_HARDWARE, "a fatal error of the network card ",
     "mlx5_core "},
    {MLX5 "unrecoverable hardware error*", FINDING_HARDWARE, "a fatal error of the network card ",
     "mlx5_core "},
    {MLX5 "Will cause a leak of a command resource*", FINDING_HARDWARE,
     "a fatal error of the network card ", "mlx5_core "},
    {MLX5 "Port module event*Cable unplugged*", FINDING_NETWORK,
     "an unplugged cable at the network card ", "mlx5_core "},
    {MLX5 "Port module event*High Temperature*", FINDING_NETWORK,
     "an overheated cable at the network card ", "mlx5_core "},
    {MLX5 "TX timeout detected*", FINDING_NETWORK, "a stuck queue of the network card ",
     "mlx5_core "},
};

extern const struct monitor node_event_monitor;

static struct kernel_event *events_of(const struct collector *collector) {
    return *MONITOR_STATE(collector, node_event_monitor,
                          __typeof__(struct kernel_event[KERNEL_EVENTS_MAX]));
}

/* As it was at its arrival, since a process that has ended no longer tells. */
static char **cgroups_of(const struct client *client) {
    return MONITOR_STATE(client, node_event_monitor, char *);
}

static void add_event(struct kernel_event *events, const struct pattern *pattern,
                      const char *line) {
    struct kernel_event event = {pattern->kind, clock_ns(CLOCK_REALTIME), ""};
    const char *name = pattern->before_name
                           ? strstr(line, pattern->before_name) + strlen(pattern->before_name)
                           : "";
    size_t length = strspn(name, NAME_LETTERS);
    length -= length && name[length - 1] == ':';
    snprintf(event.text, sizeof event.text, "%s%.*s", pattern->text, (int)length, name);
    struct kernel_event *slot = events;
    for (struct kernel_event *each = events;
         each < events + KERNEL_EVENTS_MAX && strcmp(slot->text, event.text) != 0; each++)
        if (each->time_ns < slot->time_ns || strcmp(each->text, event.text) == 0)
            slot = each;
    *slot = event;
}

void node_events_note_record(struct collector *collector, const char *text) {
    for (const struct pattern *each = patterns; each < patterns + ARRAY_SIZE(patterns); each++)
        if (fnmatch(each->line, text, 0) == 0) {
            add_event(events_of(collector), each, text);
            return;
        }
}

static void on_arrival(struct client *client) {
    *cgroups_of(client) = cgroup_listing(client->pid);
}

static void prepare_work(const struct client *client, struct work *work) {
    work->node.events = events_of(client->collector);
    work->node.cgroups = *cgroups_of(client);
}

static void on_release(struct client *client) {
    free(*cgroups_of(client));
}

const struct monitor node_event_monitor = {
    .on_arrival = on_arrival, .prepare_work = prepare_work, .on_release = on_release};
