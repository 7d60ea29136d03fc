#include "collectord/base/cgroup.h"

#include <unistd.h>

#include "collectord/base/memory.h"
#include "collectord/base/proc.h"

#define MOUNT "/sys/fs/cgroup"
#define FILE_SIZE 8192
#define NO_LIMIT (UINT64_C(1) << 62)

char *cgroup_listing(pid_t pid) {
    char text[FILE_SIZE];
    read_text(text, sizeof text, "/proc/%d/cgroup", pid);
    return xstrdup(text);
}

/* A line is "NUMBER:CONTROLLER,CONTROLLER:PATH". Version 2 names no controller. */
struct cgroup cgroup_find(const char *listing, const char *controller) {
    auto_free char *lines = xstrdup(listing ?: "");
    auto_free char *wanted = concat(",", controller, ",", NULL);
    struct cgroup group = {0};
    for (char *rest = lines, *path; !group.is_version_1 && (path = strsep(&rest, "\n"));) {
        strsep(&path, ":");
        const char *controllers = strsep(&path, ":");
        auto_free char *list = path ? concat(",", controllers, ",", NULL) : NULL;
        if (!path || (*controllers && !strstr(list, wanted)))
            continue;
        auto_free char *mount = concat(MOUNT, *controllers ? "/" : "", controllers, NULL);
        if (access(mount, F_OK) < 0)
            continue;
        free(group.folder);
        group = (struct cgroup){concat(mount, path[0] && path[1] ? path : "", NULL), strlen(mount),
                                *controllers};
    }
    return group;
}

void cgroup_done(struct cgroup *group) {
    free(group->folder);
    group->folder = NULL;
}

void cgroup_go_up(struct cgroup *group) {
    char *slash = strrchr(group->folder + group->mount_length, '/');
    if (slash)
        *slash = '\0';
    else
        cgroup_done(group);
}

uint64_t cgroup_number(const struct cgroup *group, const char *file, const char *key) {
    char text[FILE_SIZE] = "\n";
    read_text(text + 1, sizeof text - 1, "%s/%s", group->folder, file);
    auto_free char *label = concat("\n", key ?: "", key ? " " : "", NULL);
    const char *found = strstr(text, label);
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

uint64_t cgroup_memory_limit(const struct cgroup *group) {
    uint64_t bytes =
        cgroup_number(group, group->is_version_1 ? "memory.limit_in_bytes" : "memory.max", NULL);
    return bytes < NO_LIMIT ? bytes : 0;
}
