/* Runs a command as a sandbox or an older kernel would. Usage: deny FEATURE[,FEATURE]... COMMAND...
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ANY_CALL (-1)

static const struct rule {
    const char *feature;
    unsigned call;
    int argument; /* that must hold `value` */
    unsigned value;
    unsigned error;
} rules[] = {
    {"io_uring", SYS_io_uring_setup, ANY_CALL, 0, EPERM},
    {"ptrace", SYS_ptrace, ANY_CALL, 0, EPERM},
    {"process_vm", SYS_process_vm_readv, ANY_CALL, 0, EPERM},
    {"process_vm", SYS_process_vm_writev, ANY_CALL, 0, EPERM},
    {"close_range", 436, ANY_CALL, 0, ENOSYS},
    {"memfd", SYS_memfd_create, ANY_CALL, 0, ENOSYS},
    {"pidfd", SYS_pidfd_open, ANY_CALL, 0, ENOSYS},
    {"pidfd", SYS_getsockopt, 2, 77 /* SO_PEERPIDFD */, ENOPROTOOPT},
    {"exit_info", SYS_ioctl, 1, 0xc040ff0b /* PIDFD_GET_INFO */, ENOTTY},
};

static int apply(const struct rule *rule) {
    size_t tested = rule->argument == ANY_CALL
                        ? offsetof(struct seccomp_data, nr)
                        : offsetof(struct seccomp_data, args) + 8 * (size_t)rule->argument;
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, rule->call, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, tested),
        BPF_JUMP(BPF_JMP | BPF_JEQ, rule->argument == ANY_CALL ? rule->call : rule->value, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | rule->error),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                 &(struct sock_fprog){sizeof filter / sizeof filter[0], filter});
}

int main(int argc, char **argv) {
    int result = argc < 3 ? -1 : prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    for (size_t i = 0; result == 0 && i < sizeof rules / sizeof rules[0]; i++)
        if (strstr(argv[1], rules[i].feature))
            result = apply(&rules[i]);
    if (result == 0)
        execvp(argv[2], argv + 2);
    perror("deny");
    return 127;
}
