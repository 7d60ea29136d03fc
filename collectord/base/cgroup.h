/* Finds a process's control groups, in either version of the kernel's interface. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct cgroup {
    char *folder; /* NULL: none */
    size_t mount_length;
    bool is_version_1;
};

/* The text of /proc/PID/cgroup, or "". The caller frees it. */
char *cgroup_listing(pid_t pid);
/* The group in `listing` that has that controller, such as "memory". */
struct cgroup cgroup_find(const char *listing, const char *controller);
void cgroup_done(struct cgroup *group);
#define auto_cgroup __attribute__((cleanup(cgroup_done)))

/* To its parent. The last is the mount itself, which in a container is the container's group. */
void cgroup_go_up(struct cgroup *group);
/* The number that a file starts with, or that follows `key` there. 0 if there is none. */
uint64_t cgroup_number(const struct cgroup *group, const char *file, const char *key);
/* 0 if it has none. */
uint64_t cgroup_memory_limit(const struct cgroup *group);
