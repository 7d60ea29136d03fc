/* The system call that a thread is blocked in. The kernel tells this even of one that cannot be
 * stopped. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct blocked_call {
    long number; /* -1: none */
    uint64_t arguments[2];
    uint64_t sp; /* 0: the thread is running */
    uint64_t pc;
};

/* Just before the thread is interrupted. */
struct blocked_call blocked_call_of(pid_t tid);

/* "in read of /data/a", for the caller to free. NULL for a call that is about no file. `memory_fd`
 * is the process's. */
char *blocked_call_text(const struct blocked_call *call, pid_t tid, int memory_fd);
/* Of a thread in state D, with the kernel's function. */
char *blocked_call_kernel_text(const struct blocked_call *call, pid_t tid, int memory_fd);
