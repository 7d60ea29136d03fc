/* Tells the out-of-memory killer from kill -9, which leave the same status. */
#pragma once

#include "collectord/worker/death.h"

#define OOM_VICTIMS_KEPT 1024

/* The kernel log names each victim, but not everyone may read it. */
struct oom_log {
    bool is_usable;
    size_t count;
    struct {
        pid_t pid;
        int64_t noticed_ns;
    } victims[OOM_VICTIMS_KEPT];
};

/* Otherwise the process's cgroup counts victims, without naming them. */
struct oom_counter {
    char *path;         /* NULL: unknown */
    uint64_t explained; /* kills that were not of this process */
    int64_t since_ns;
};

/* `text` is any record of the kernel's, without its prefix. */
void oom_log_note(struct oom_log *log, const char *text);

void oom_counter_init(struct oom_counter *counter, const struct oom_log *log, pid_t pid);
void oom_counter_done(struct oom_counter *counter);

/* For a process that SIGKILL has ended. */
enum oom_source oom_check(struct oom_log *log, const struct oom_counter *counter, pid_t pid);
/* The kill that `victim` counted is not that of `other`'s process. */
void oom_counter_explain(struct oom_counter *other, const struct oom_counter *victim);
