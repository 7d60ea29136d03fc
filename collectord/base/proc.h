/* What /proc says about a process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Reads a small file whose path is given as a format, and ends it with NUL. False if it is empty.
 */
__attribute__((format(printf, 3, 4))) bool read_text(char *out, size_t size, const char *format,
                                                     ...);

struct proc_stat {
    bool runnable;
    bool zombie;
    bool exiting;
    bool only_forked; /* it has not called exec since */
    uint64_t start_ticks;
    int wait_status; /* of a zombie; -1 if the kernel does not show it to us */
};

bool proc_stat_read(pid_t pid, struct proc_stat *out);

/* The text after "KEY:" in a status file, or "". */
const char *status_field(const char *status, const char *key);
/* The id as the thread itself sees it, from its status file. */
pid_t status_inner_id(const char *status, pid_t outer_id);

#define STATUS_SIZE 16384

/* Whether our pids are those of the kernel's log. */
bool is_in_initial_pid_namespace(void);
