#include "collectord/daemon/monitors/oom.h"

#include "collectord/base/memory.h"

#define VICTIM_LABEL ": Killed process "
#define COUNTER_LABEL "oom_kill "
/* A process may be killed before we accept its connection. */
#define ACCEPT_DELAY_NS (60 * NS_PER_SECOND)

void oom_log_note(struct oom_log *log, const char *text) {
    /* The kernel's own words come first, before any process name. */
    const char *label = strstr(text, VICTIM_LABEL);
    if (!log->is_usable || !label || strchr(text, ':') != label ||
        !strcasestr(text, "out of memory"))
        return;
    size_t index = log->count++ % OOM_VICTIMS_KEPT;
    log->victims[index].pid = (pid_t)strtol(label + strlen(VICTIM_LABEL), NULL, 10);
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
    char text[8192] = "\n";
    read_text(text + 1, sizeof text - 1, "/proc/%d/cgroup", pid);
    const char *version_1 = strstr(text, ":memory:/");
    const char *version_2 = strstr(text, "\n0::/");
    if (!version_1 && !version_2)
        return NULL;
    const char *group = strchr(version_1 ? version_1 : version_2, '/');
    int length = (int)strcspn(group, "\n");
    return version_1 ? string_printf("/sys/fs/cgroup/memory%.*s/memory.oom_control", length, group)
                     : string_printf("/sys/fs/cgroup%.*s/memory.events", length, group);
}

void oom_counter_init(struct oom_counter *counter, const struct oom_log *log, pid_t pid) {
    *counter = (struct oom_counter){.since_ns = clock_ns(CLOCK_MONOTONIC) - ACCEPT_DELAY_NS};
    if (log->is_usable)
        return;
    counter->path = counter_path(pid);
    if (!read_counter(counter->path, &counter->explained))
        oom_counter_done(counter);
}

void oom_counter_done(struct oom_counter *counter) {
    free(counter->path);
    counter->path = NULL;
}

enum oom_source oom_check(struct oom_log *log, const struct oom_counter *counter, pid_t pid) {
    uint64_t kills;
    if (!log->is_usable)
        return read_counter(counter->path, &kills) && kills > counter->explained
                   ? OOM_CGROUP_COUNTER
                   : OOM_NONE;
    for (size_t i = 0; i < min_size(log->count, OOM_VICTIMS_KEPT); i++)
        if (log->victims[i].pid == pid && log->victims[i].noticed_ns >= counter->since_ns) {
            log->victims[i].pid = -1;
            return OOM_KERNEL_LOG;
        }
    return OOM_NONE;
}

void oom_counter_explain(struct oom_counter *other, const struct oom_counter *victim) {
    if (other->path && victim->path && other->explained <= victim->explained &&
        strcmp(other->path, victim->path) == 0)
        other->explained++;
}
