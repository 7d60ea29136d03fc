#include "collectord/worker/restart.h"

#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "collectord/base/proc.h"

#if defined(__x86_64__)

/* The kernel restarts the call, or makes this EINTR again if a signal handler is due. */
#define ERESTARTNOHAND 514

struct blocked_call blocked_call_of(pid_t tid) {
    (void)tid;
    return (struct blocked_call){.number = -1};
}

static bool rewind_call(struct user_regs_struct *user, const struct blocked_call *before) {
    (void)before;
    long number = (long)user->orig_rax;
    if (number < 0 || number == SYS_close || (long)user->rax != -EINTR)
        return false;
    user->rax = (unsigned long long)-ERESTARTNOHAND;
    return true;
}

#else

#define INSTRUCTION_SIZE 4

/* "NUMBER ARGUMENT... SP PC", with six arguments; or "running", or "-1 SP PC". */
struct blocked_call blocked_call_of(pid_t tid) {
    char text[256];
    uint64_t words[9] = {0};
    read_text(text, sizeof text, "/proc/%d/syscall", tid);
    char *next = text;
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        words[i] = strtoull(next, &next, 0);
    return (struct blocked_call){words[8] ? (long)words[0] : -1, words[1], words[7], words[8]};
}

static bool rewind_call(struct user_regs_struct *user, const struct blocked_call *before) {
    if (before->number < 0 || before->number == SYS_close || (long)user->regs[0] != -EINTR ||
        user->pc != before->pc || user->sp != before->sp)
        return false;
    user->regs[0] = before->first_argument;
    user->pc -= INSTRUCTION_SIZE;
    return true;
}

#endif

/* Never close(): it has freed the descriptor even when it fails. */
void restart_interrupted_call(pid_t tid, const struct blocked_call *before) {
    struct user_regs_struct user;
    struct iovec registers = {&user, sizeof user};
    if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &registers) == 0 && rewind_call(&user, before))
        ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &registers);
}
