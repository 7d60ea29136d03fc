#include "shm/base/procfs.h"

#include <fcntl.h>
#include <unistd.h>

#include "shm/base/text.h"
#include "shm/base/util.h"

#define ANCESTORS_MAX 64

/* Takes `fd` over. */
static size_t read_once(int fd, char *out, size_t size) {
    ssize_t length = fd < 0 ? 0 : read(fd, out, size - 1);
    if (fd >= 0)
        close(fd);
    if (length < 0)
        length = 0;
    out[length] = '\0';
    return (size_t)length;
}

size_t read_small_file(const char *path, char *out, size_t size) {
    return read_once(open(path, O_RDONLY | O_CLOEXEC), out, size);
}

int process_file_open(pid_t pid, const char *name) {
    char buffer[48];
    struct text path = text_over(buffer, sizeof buffer);
    text_append(&path, "/proc/");
    text_append_number(&path, (uint64_t)pid, 10, 1);
    text_append(&path, "/");
    text_append(&path, name);
    return open(path.data, O_RDONLY | O_CLOEXEC);
}

size_t process_file_read(pid_t pid, const char *name, char *out, size_t size) {
    return read_once(process_file_open(pid, name), out, size);
}

pid_t process_parent_of(pid_t pid) {
    char stat[128];
    size_t size = process_file_read(pid, "stat", stat, sizeof stat);
    /* "PID (NAME) STATE PARENT ...", where the name may hold anything. */
    const char *name_end = memrchr(stat, ')', size);
    pid_t parent = 0;
    for (size_t at = name_end ? (size_t)(name_end - stat) + 4 : size; at < size && stat[at] != ' ';
         at++)
        parent = parent * 10 + (stat[at] - '0');
    return parent;
}

bool process_descends_from(pid_t ancestor) {
    pid_t pid = getppid();
    for (int depth = 0; pid > 0 && pid != ancestor && depth < ANCESTORS_MAX; depth++)
        pid = process_parent_of(pid);
    return pid > 0 && pid == ancestor;
}
