#include "collectord/base/proc.h"

#include <fcntl.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"

#define PF_EXITING 4
#define PF_FORKNOEXEC 0x40
#define INITIAL_PID_NAMESPACE 0xeffffffcU

/* As proc(5) numbers them. */
enum {
    STAT_STATE = 3,
    STAT_FLAGS = 9,
    STAT_START_TIME = 22,
    STAT_WCHAN = 35,
    STAT_EXIT_CODE = 52,
};

bool read_text(char *out, size_t size, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    auto_free char *path = string_vprintf(format, arguments);
    va_end(arguments);
    auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, out, size - 1);
    out[length > 0 ? length : 0] = '\0';
    return length > 0;
}

bool proc_stat_read(pid_t pid, struct proc_stat *out) {
    char text[2048];
    char *next = read_text(text, sizeof text, "/proc/%d/stat", pid) ? strrchr(text, ')') : NULL;
    if (!next || !next[1] || !next[2])
        return false;
    char state = next[2];
    next += 3;
    uint64_t fields[STAT_EXIT_CODE + 1] = {0};
    for (size_t i = STAT_STATE + 1; i < ARRAY_SIZE(fields); i++)
        fields[i] = strtoull(next, &next, 10);
    out->runnable = state == 'R';
    out->zombie = state == 'Z' || state == 'X';
    out->exiting = out->zombie || (fields[STAT_FLAGS] & PF_EXITING);
    out->only_forked = fields[STAT_FLAGS] & PF_FORKNOEXEC;
    out->start_ticks = fields[STAT_START_TIME];
    /* A status that we may not see reads as 0. Then wchan does too, which is otherwise 1. */
    bool shown = fields[STAT_EXIT_CODE] || fields[STAT_WCHAN];
    out->wait_status = out->zombie && shown ? (int)fields[STAT_EXIT_CODE] : -1;
    return true;
}

const char *status_field(const char *status, const char *key) {
    auto_free char *label = concat("\n", key, ":", NULL);
    const char *found = strstr(status, label);
    return found ? found + strlen(label) : "";
}

pid_t status_inner_id(const char *status, pid_t outer_id) {
    char *end;
    for (const char *next = status_field(status, "NSpid"); *next == '\t'; next = end)
        outer_id = (pid_t)strtol(next + 1, &end, 10);
    return outer_id;
}

bool is_in_initial_pid_namespace(void) {
    struct stat space;
    return stat("/proc/self/ns/pid", &space) == 0 && space.st_ino == INITIAL_PID_NAMESPACE;
}
