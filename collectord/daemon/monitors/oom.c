#include "collectord/daemon/monitors/oom.h"

#include "collectord/base/cgroup.h"
#include "collectord/base/memory.h"
#include "collectord/base/proc.h"
#include "collectord/daemon/monitors/monitors.h"

#define OOM_VICTIMS_KEPT 1024
#define VICTIM_LABEL ": Killed process "
#define SIZE_LABEL "kB, anon-rss:"
#define COUNTER_LABEL "oom_kill "
/* A process may be killed before we accept its connection. */
#define ACCEPT_DELAY_NS (60 * NS_PER_SECOND)

/* The kernel log names each victim, but not everyone may read it. */
struct oom_log {
    bool is_usable;
    size_t count;
    struct {
        pid_t pid;
        uint32_t mebibytes;
        int64_t noticed_ns;
    } victims[OOM_VICTIMS_KEPT];
};

/* Otherwise the process's cgroup counts victims, without naming them. */
struct oom_counter {
    char *path;         /* NULL: unknown */
    uint64_t explained; /* kills that were not of this process */
    int64_t since_ns;
    uint64_t killed_bytes; /* by the kernel log */
};

extern const struct monitor oom_monitor;

static struct oom_log *log_of(const struct collector *collector) {
    return MONITOR_STATE(collector, oom_monitor, struct oom_log);
}

static struct oom_counter *counter_of(const struct client *client) {
    return MONITOR_STATE(client, oom_monitor, struct oom_counter);
}

void oom_note_record(struct collector *collector, const char *text) {
    struct oom_log *log = log_of(collector);
    /* The kernel's own words come first, before any process name. */
    const char *label = strstr(text, VICTIM_LABEL);
    if (!log->is_usable || !label || strchr(text, ':') != label ||
        !strcasestr(text, "out of memory"))
        return;
    size_t index = log->count++ % OOM_VICTIMS_KEPT;
    log->victims[index].pid = (pid_t)strtol(label + strlen(VICTIM_LABEL), NULL, 10);
    const char *size = strstr(label, SIZE_LABEL);
    log->victims[index].mebibytes =
        size ? (uint32_t)(strtoull(size + strlen(SIZE_LABEL), NULL, 10) >> 10) : 0;
    log->victims[index].noticed_ns = clock_ns(CLOCK_MONOTONIC);
}

static bool read_counter(const char *path, uint64_t *kills) {
    char text[512];
    const char *label =
        path && read_text(text, sizeof text, "%s", path) ? strstr(text, "\n" COUNTER_LABEL) : NULL;
    if (label)
        *kills = strtoull(label + 1 + strlen(COUNTER_LABEL), NULL, 10);
    return label;
}

static char *counter_path(pid_t pid) {
    auto_free char *listing = cgroup_listing(pid);
    auto_cgroup struct cgroup group = cgroup_find(listing, "memory");
    return group.folder
               ? concat(group.folder, group.is_version_1 ? "/memory.oom_control" : "/memory.events",
                        NULL)
               : NULL;
}

static void counter_done(struct client *client) {
    free(counter_of(client)->path);
    counter_of(client)->path = NULL;
}

static void counter_init(struct client *client) {
    struct oom_counter *counter = counter_of(client);
    *counter = (struct oom_counter){.since_ns = clock_ns(CLOCK_MONOTONIC) - ACCEPT_DELAY_NS};
    if (log_of(client->collector)->is_usable)
        return;
    counter->path = counter_path(client->pid);
    if (!read_counter(counter->path, &counter->explained))
        counter_done(client);
}

void oom_use_kernel_log(struct collector *collector, bool is_usable) {
    if (is_usable == log_of(collector)->is_usable)
        return;
    log_of(collector)->is_usable = is_usable;
    struct client *client;
    LIST_FOREACH (client, &collector->clients, link) {
        counter_done(client);
        counter_init(client);
    }
}

static enum oom_source ask_log(struct oom_log *log, const struct client *client) {
    for (size_t i = 0; i < min_size(log->count, OOM_VICTIMS_KEPT); i++)
        if (log->victims[i].pid == client->pid &&
            log->victims[i].noticed_ns >= counter_of(client)->since_ns) {
            log->victims[i].pid = -1;
            counter_of(client)->killed_bytes = (uint64_t)log->victims[i].mebibytes << 20;
            return OOM_KERNEL_LOG;
        }
    return OOM_NONE;
}

static enum oom_source ask_cgroup(const struct client *client) {
    const struct oom_counter *victim = counter_of(client);
    uint64_t kills;
    if (!read_counter(victim->path, &kills) || kills <= victim->explained)
        return OOM_NONE;
    /* This kill must not be counted again for another process of the cgroup. */
    const struct client *each;
    LIST_FOREACH (each, &client->collector->clients, link) {
        struct oom_counter *other = counter_of(each);
        if (each != client && other->path && other->explained <= victim->explained &&
            strcmp(other->path, victim->path) == 0)
            other->explained++;
    }
    return OOM_CGROUP_COUNTER;
}

static void explain_death(struct client *client) {
    struct death *death = &client->death;
    struct oom_log *log = log_of(client->collector);
    /* The kernel log names its victims, so it also tells of one that has been reaped. */
    if (death->wait_status != SIGKILL && !(death->wait_status < 0 && log->is_usable))
        return;
    MONITORS_TELL(catch_up, client->collector);
    death->oom = log->is_usable ? ask_log(log, client) : ask_cgroup(client);
    if (death->oom)
        death->wait_status = SIGKILL;
}

static void prepare_work(const struct client *client, struct work *work) {
    work->node.killed_bytes = counter_of(client)->killed_bytes;
}

const struct monitor oom_monitor = {
    .prepare_work = prepare_work,
    .on_arrival = counter_init,
    .explain_death = explain_death,
    .on_release = counter_done,
};
