/*
 * what() is the program's code, so it runs in a child whose crash, hang or output costs nothing.
 * The child shares our memory, as after vfork(): a copy would duplicate a GPU process's pinned
 * pages. It also has this thread's thread-local storage, which is where the exception is found.
 */
#include "libclient/cxx/exception.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libclient/core/guard.h"
#include "libclient/core/link.h"
#include "libclient/core/process.h"
#include "libclient/cxx/cxx_runtime.h"
#include "shm/base/util.h"

#define TIMEOUT_MAX_NS NS_PER_SECOND
#define CHILD_STACK_SIZE ((size_t)1 << 20)
#define SIGNAL_STACK_SIZE ((size_t)64 << 10)

/* glibc's other names for these, which neither sanitizers nor MPI libraries replace. */
extern __typeof__(clone) __clone;
extern __typeof__(sigaction) __sigaction;

struct inspection {
    struct exception_note *out;
    char *signal_stack;
    int64_t timeout_ns;
};

static int64_t delay_ns;
static bool what_has_failed;

static bool die_after(int64_t timeout_ns) {
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec when = {.it_value = {timeout_ns / NS_PER_SECOND, timeout_ns % NS_PER_SECOND}};
    int timer;
    return syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0 &&
           syscall(SYS_timer_settime, timer, 0, &when, NULL) == 0;
}

/* By the timer if it can, since valgrind would answer an exit with a second summary on stderr. */
static _Noreturn void leave(int status) {
    while (die_after(1))
        sleep_us(1000);
    for (;;)
        syscall(SYS_exit_group, status);
}

/* A core dump would be the program's, and before Linux 5.16 would end it too. */
static void leave_on_crash(char *signal_stack) {
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = SIGNAL_STACK_SIZE}, NULL);
    for (int number = 1; number < SIGRTMIN; number++)
        if (signal_is_crash(number))
            __sigaction(number, &(struct sigaction){.sa_handler = leave, .sa_flags = SA_ONSTACK},
                        NULL);
}

static void silence_output(void) {
    syscall(SYS_close, STDOUT_FILENO);
    syscall(SYS_close, STDERR_FILENO);
    long null = syscall(SYS_openat, AT_FDCWD, "/dev/null", O_WRONLY);
    syscall(SYS_dup3, null, STDOUT_FILENO, 0);
    syscall(SYS_dup3, null, STDERR_FILENO, 0);
}

static int run_inspection(void *context) {
    const struct inspection *inspection = context;
    struct exception_note *out = inspection->out;
    struct cxx_exception exception;
    leave_on_crash(inspection->signal_stack);
    if (!die_after(inspection->timeout_ns) || !cxx_find_exception(&exception))
        leave(0);
    copy_string(out->type, sizeof out->type, cxx_type_name(exception.type));
    /* The parent reads these once we are gone, which orders them. */
    store_relaxed(&out->what_failed, 1);
    if (what_has_failed)
        leave(0);
    silence_output();
    const char *what = cxx_what(&exception);
    struct text text = text_over(out->what, sizeof out->what);
    text_append(&text, what ? what : "");
    text_mark_cut(&text);
    store_relaxed(&out->what_failed, 0);
    leave(0);
}

static void inspect(struct exception_note *out) {
    /* From the bottom: a guard, the child's stack, and its signal stack. */
    size_t guard_size = (size_t)getpagesize();
    size_t size = guard_size + CHILD_STACK_SIZE + SIGNAL_STACK_SIZE;
    char *area =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (area == MAP_FAILED)
        return;
    mprotect(area, guard_size, PROT_NONE);
    /* A quarter, since a handler of the program's may have us look twice. Zero is no timer. */
    int64_t timeout_ns = link_facts().crash_timeout_ms * NS_PER_MS / 4 + 1;
    struct inspection inspection = {out, area + size - SIGNAL_STACK_SIZE,
                                    timeout_ns < TIMEOUT_MAX_NS ? timeout_ns : TIMEOUT_MAX_NS};
    int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    /* With no exit signal, the program gets no SIGCHLD and no child to wait for. */
    pid_t child =
        __clone(run_inspection, inspection.signal_stack, CLONE_VM | CLONE_VFORK, &inspection);
    if (child > 0)
        waitpid(child, NULL, __WALL);
    int64_t took_ns = clock_ns(CLOCK_MONOTONIC) - start_ns;
    delay_ns = took_ns > delay_ns ? took_ns : delay_ns;
    munmap(area, size);
}

/* A terminate handler may abort, crash or exit. Faults that a runtime fixes are too frequent. */
static bool may_follow_exception(const struct trigger *trigger) {
    int number = trigger->signal ? trigger->signal->si_signo : 0;
    /* Helpers exit with a non-zero code too often to start a child for each. */
    if (trigger->kind == EVIDENCE_EXIT && process_role() == ROLE_HELPER)
        return false;
    return !number || number == SIGABRT || (signal_is_crash(number) && !trigger->may_be_handled);
}

size_t exception_note(const struct trigger *trigger, struct exception_note *out) {
    if (!may_follow_exception(trigger))
        return 0;
    out->what_failed = 0;
    out->type[0] = out->what[0] = '\0';
    struct guard guard;
    guard_begin(&guard);
    inspect(out);
    guard_end(&guard);
    what_has_failed |= out->what_failed;
    return out->type[0] ? sizeof *out : 0;
}

int64_t exception_delay_ns(void) {
    return delay_ns;
}
