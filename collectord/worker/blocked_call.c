#include "collectord/worker/blocked_call.h"

#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collectord/base/memory.h"
#include "collectord/base/proc.h"

enum subject {
    OF_DESCRIPTOR,
    OF_FIRST_PATH,
    OF_SECOND_PATH,
};

#define CALL(name, subject) \
    { SYS_##name, #name, subject }
#define ON_FD(name) CALL(name, OF_DESCRIPTOR)
#define AT_PATH(name) CALL(name, OF_SECOND_PATH)

static const struct known_call {
    long number;
    const char *name;
    enum subject subject;
} known_calls[] = {
    ON_FD(read),
    ON_FD(readv),
    ON_FD(pread64),
    ON_FD(preadv),
    ON_FD(write),
    ON_FD(writev),
    ON_FD(pwrite64),
    ON_FD(pwritev),
    ON_FD(fsync),
    ON_FD(fdatasync),
    ON_FD(ftruncate),
    ON_FD(fallocate),
    ON_FD(fstat),
    ON_FD(getdents64),
    ON_FD(flock),
    ON_FD(fcntl),
    ON_FD(ioctl),
    ON_FD(connect),
    ON_FD(recvfrom),
    ON_FD(recvmsg),
    ON_FD(sendto),
    ON_FD(sendmsg),
    AT_PATH(openat),
    AT_PATH(newfstatat),
    AT_PATH(statx),
    AT_PATH(faccessat),
    AT_PATH(mkdirat),
    AT_PATH(unlinkat),
    AT_PATH(renameat2),
    AT_PATH(readlinkat),
    CALL(statfs, OF_FIRST_PATH),
    CALL(chdir, OF_FIRST_PATH),
#if defined(SYS_open)
    CALL(open, OF_FIRST_PATH),
    CALL(stat, OF_FIRST_PATH),
    CALL(lstat, OF_FIRST_PATH),
    CALL(access, OF_FIRST_PATH),
    CALL(mkdir, OF_FIRST_PATH),
    CALL(unlink, OF_FIRST_PATH),
    CALL(rename, OF_FIRST_PATH),
#endif
};

/* "NUMBER ARGUMENT... SP PC", with six arguments; or "running", or "-1 SP PC". */
struct blocked_call blocked_call_of(pid_t tid) {
    char text[256];
    uint64_t words[9] = {0};
    read_text(text, sizeof text, "/proc/%d/syscall", tid);
    char *next = text;
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        words[i] = strtoull(next, &next, 0);
    return words[8]
               ? (struct blocked_call){(long)words[0], {words[1], words[2]}, words[7], words[8]}
               : (struct blocked_call){-1, {0}, words[1], words[2]};
}

char *blocked_call_text(const struct blocked_call *call, pid_t tid, int memory_fd) {
    const struct known_call *known = known_calls;
    while (known < known_calls + ARRAY_SIZE(known_calls) && known->number != call->number)
        known++;
    if (known == known_calls + ARRAY_SIZE(known_calls))
        return NULL;
    char file[PATH_MAX] = "";
    auto_free char *link = string_printf("/proc/%d/fd/%d", tid, (int)call->arguments[0]);
    /* Neither touches the file, whose server may be what does not answer. */
    ssize_t length = known->subject == OF_DESCRIPTOR
                         ? readlink(link, file, sizeof file - 1)
                         : pread(memory_fd, file, sizeof file - 1,
                                 (off_t)call->arguments[known->subject == OF_SECOND_PATH]);
    return concat("in ", known->name, length > 0 && *file ? " of " : "", file, NULL);
}

char *blocked_call_kernel_text(const struct blocked_call *call, pid_t tid, int memory_fd) {
    char function[128];
    read_text(function, sizeof function, "/proc/%d/wchan", tid);
    bool is_known = *function && *function != '0';
    auto_free char *text = blocked_call_text(call, tid, memory_fd)
                               ?: call->number < 0
                                  ? xstrdup("in a page fault")
                                  : string_printf("in system call %ld", call->number);
    return concat(text, ", in state D", is_known ? " at the kernel's " : "",
                  is_known ? function : "", NULL);
}
