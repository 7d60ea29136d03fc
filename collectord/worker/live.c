#include "collectord/worker/live.h"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/base/proc.h"
#include "collectord/worker/live_modules.h"
#include "collectord/worker/stop.h"

#define STACK_SIZE_MAX ((size_t)16 << 20)
#define ALL_STACKS_SIZE_MAX ((size_t)256 << 20)
#define SMALL_STACK_SIZE ((size_t)64 << 10)
#define OVERFLOW_REACH ((uint64_t)16 << 20)
#define STACK_TOP_SIZE ((uint64_t)512 << 10)

struct stopped_process {
    struct live_process *process;
    struct snapshot *snapshot;
    live_action *action;
    void *context;
    pid_t running_tid; /* the main thread may have ended, and then its files are empty */
    size_t stack_bytes;
    struct tracee *tracees;
    size_t tracee_count;
};

int open_task_file(pid_t pid, pid_t tid, const char *name, int flags) {
    auto_free char *path = string_printf("/proc/%d/task/%d/%s", pid, tid, name);
    return open(path, flags | O_CLOEXEC);
}

void live_process_init(struct live_process *process, pid_t pid) {
    *process = (struct live_process){pid, open_task_file(pid, pid, "mem", O_RDONLY)};
}

void live_process_done(struct live_process *process) {
    close_fd(&process->memory_fd);
}

bool live_process_read(void *process, uint64_t address, void *out, size_t size) {
    return pread(((struct live_process *)process)->memory_fd, out, size, (off_t)address) ==
           (ssize_t)size;
}

static const struct stack_copy *copy_stack(struct stopped_process *stopped,
                                           struct thread_copy *thread, uint64_t sp) {
    /* After an overflow the stack pointer is below the stack, so take the next mapping up. */
    const struct mapping *mapping = stopped->snapshot->mappings;
    const struct mapping *end = mapping + stopped->snapshot->mapping_count;
    while (mapping < end && (mapping->end <= sp || !mapping->readable))
        mapping++;
    if (mapping == end || mapping->start > sp + OVERFLOW_REACH ||
        thread->stack_count == STACK_COPIES_MAX)
        return NULL;
    uint64_t address =
        sp < mapping->start + MACHINE_RED_ZONE ? mapping->start : sp - MACHINE_RED_ZONE;
    size_t limit = stopped->stack_bytes < ALL_STACKS_SIZE_MAX ? STACK_SIZE_MAX : SMALL_STACK_SIZE;
    size_t size = min_size(mapping->end - address, limit);
    char *bytes = xmalloc(size);
    ssize_t copied = pread(stopped->process->memory_fd, bytes, size, (off_t)address);
    thread->stacks[thread->stack_count] =
        (struct stack_copy){address, copied > 0 ? (size_t)copied : 0, bytes};
    stopped->stack_bytes += size;
    return &thread->stacks[thread->stack_count++];
}

static void copy_stacks(struct stopped_process *stopped, struct thread_copy *thread) {
    const struct stack_copy *top = copy_stack(stopped, thread, thread->registers.dwarf[MACHINE_SP]);
    uint64_t interrupted = top ? stack_interrupted_sp(top->bytes, top->size, top->address) : 0;
    if (interrupted)
        copy_stack(stopped, thread, interrupted);
}

static uint64_t thread_pointer_of(__attribute__((unused)) pid_t tid,
                                  __attribute__((unused)) const struct user_regs_struct *user) {
#if defined(__x86_64__)
    return user->fs_base;
#else
    uint64_t pointer = 0;
    ptrace(PTRACE_GETREGSET, tid, NT_ARM_TLS, &(struct iovec){&pointer, sizeof pointer});
    return pointer;
#endif
}

/* A thread that the client has frozen is shown where it was before that. */
static void skip_freeze_handler(const struct stopped_process *stopped,
                                struct registers *registers) {
    ucontext_t context;
    if (registers->dwarf[MACHINE_SYSCALL_ARGUMENT_6] == FROZEN_THREAD_MARK &&
        live_process_read(stopped->process, registers->dwarf[MACHINE_SYSCALL_ARGUMENT_5], &context,
                          offsetof(ucontext_t, uc_mcontext) + sizeof context.uc_mcontext))
        registers_from_context(registers, &context);
}

/* Such a thread stands still by itself. */
static void copy_uninterruptible(struct stopped_process *stopped, struct thread_copy *thread,
                                 pid_t tid) {
    struct blocked_call call = blocked_call_of(tid);
    if (!call.sp)
        return;
    thread->has_registers = thread->is_uninterruptible = true;
    thread->registers.pc = call.pc;
    thread->registers.dwarf[MACHINE_SP] = call.sp;
    thread->waits = blocked_call_kernel_text(&call, tid, stopped->process->memory_fd);
    copy_stacks(stopped, thread);
}

void live_copy_threads(struct stopped_process *stopped, struct snapshot *snapshot) {
    const struct tracee *tracees = stopped->tracees;
    size_t count = stopped->tracee_count;
    stopped->snapshot = snapshot;
    for (size_t i = count; i-- > 0;)
        if (tracees[i].seized)
            stopped->running_tid = tracees[i].tid;
    if (stopped->running_tid != stopped->process->pid) {
        close_fd(&stopped->process->memory_fd);
        stopped->process->memory_fd =
            open_task_file(stopped->process->pid, stopped->running_tid, "mem", O_RDONLY);
    }
    live_read_mappings(stopped->process, stopped->running_tid, snapshot);

    /* The thread that left evidence keeps its registers, and gains the rest of its stack. */
    if (snapshot->thread_count)
        copy_stacks(stopped, &snapshot->threads[0]);
    for (size_t i = 0; i < count; i++) {
        struct thread_copy *thread = array_push(snapshot->threads, snapshot->thread_count);
        struct user_regs_struct user;
        thread->has_registers =
            tracees[i].stopped && ptrace(PTRACE_GETREGSET, tracees[i].tid, NT_PRSTATUS,
                                         &(struct iovec){&user, sizeof user}) == 0;
        if (thread->has_registers) {
            registers_from_ptrace(&thread->registers, &user);
            skip_freeze_handler(stopped, &thread->registers);
            thread->thread_pointer = thread_pointer_of(tracees[i].tid, &user);
            copy_stacks(stopped, thread);
        } else if (tracees[i].seized && !tracees[i].stopped) {
            copy_uninterruptible(stopped, thread, tracees[i].tid);
        }
    }
}

/* One large frame takes the stack pointer far from the stack, whose top has the callers. */
static void copy_stack_top(struct stopped_process *stopped, struct thread_copy *thread) {
    const struct mapping *stack = snapshot_stack_of(stopped->snapshot, thread);
    if (stack && thread->registers.dwarf[MACHINE_SP] < stack->start &&
        !thread_copy_read(thread, stack->end - sizeof(uint64_t), &(uint64_t){0}))
        copy_stack(stopped, thread,
                   stack->end - min_size(stack->end - stack->start, STACK_TOP_SIZE));
}

/* Runs after the stop. Drops threads that had ended, and the second copy of the evidence's. */
static void name_threads(struct stopped_process *stopped) {
    struct snapshot *snapshot = stopped->snapshot;
    size_t first = snapshot->thread_count - stopped->tracee_count;
    size_t kept = first;
    for (size_t i = 0; i < stopped->tracee_count; i++) {
        struct thread_copy thread = snapshot->threads[first + i];
        pid_t tid = stopped->tracees[i].tid;
        char status[STATUS_SIZE];
        read_text(status, sizeof status, "/proc/%d/task/%d/status", stopped->process->pid, tid);
        thread.tid = status_inner_id(status, tid);
        if (read_text(status, sizeof status, "/proc/%d/task/%d/comm", stopped->process->pid, tid))
            copy_string(thread.name, min_size(sizeof thread.name, strlen(status)), status);
        if (stopped->tracees[i].seized && !(first && thread.tid == snapshot->threads[0].tid)) {
            thread.waits = thread.waits
                               ?: blocked_call_text(&stopped->tracees[i].call, tid,
                                                    stopped->process->memory_fd);
            snapshot->threads[kept++] = thread;
            continue;
        }
        if (stopped->tracees[i].seized) {
            snapshot->threads[0].thread_pointer = thread.thread_pointer;
            copy_stack_top(stopped, &snapshot->threads[0]);
        }
        thread_copy_done(&thread);
    }
    snapshot->thread_count = kept;
}

static void run_action(void *context, const struct tracee *tracees, size_t count) {
    struct stopped_process *stopped = context;
    stopped->tracees = xmemdup(tracees, count * sizeof *tracees, count * sizeof *tracees);
    stopped->tracee_count = count;
    stopped->action(stopped->context, stopped);
}

int live_process_stop(struct live_process *process, live_action *action, void *context) {
    struct stopped_process stopped = {
        .process = process, .action = action, .context = context, .running_tid = process->pid};
    int result = process_stop(process->pid, run_action, &stopped);
    if (stopped.snapshot)
        name_threads(&stopped);
    if (stopped.snapshot && stopped.snapshot->mapping_count)
        live_list_modules(process, stopped.running_tid, stopped.snapshot);
    free(stopped.tracees);
    return result;
}
