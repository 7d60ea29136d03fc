#include "collectord/worker/restart.h"

#include <elf.h>
#include <errno.h>
#include <stdbool.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

#if defined(__x86_64__)

/* The kernel restarts the call, or makes this EINTR again if a signal handler is due. */
#define ERESTARTNOHAND 514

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

/* A stopped thread's first argument is gone here, so it was read before. */
static bool rewind_call(struct user_regs_struct *user, const struct blocked_call *before) {
    if (before->number < 0 || before->number == SYS_close || (long)user->regs[0] != -EINTR ||
        user->pc != before->pc || user->sp != before->sp)
        return false;
    user->regs[0] = before->arguments[0];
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
