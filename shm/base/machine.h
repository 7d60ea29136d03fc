/* What differs between x86-64 and aarch64. Everything here is async-signal-safe. */
#pragma once

#include <elf.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/user.h>
#include <ucontext.h>

#if defined(__x86_64__)
#define MACHINE EM_X86_64
#define MACHINE_REGISTER_COUNT 17
#define MACHINE_FP 6
#define MACHINE_SP 7
#define MACHINE_RED_ZONE 128
#define MACHINE_SYSCALL_ARGUMENT_5 8
#define MACHINE_SYSCALL_ARGUMENT_6 9
#elif defined(__aarch64__)
#define MACHINE EM_AARCH64
#define MACHINE_REGISTER_COUNT 32
#define MACHINE_FP 29
#define MACHINE_SP 31
#define MACHINE_LINK 30
#define MACHINE_RED_ZONE 0
#define MACHINE_SYSCALL_ARGUMENT_5 4
#define MACHINE_SYSCALL_ARGUMENT_6 5
#else
#error "afterlog supports x86-64 and aarch64"
#endif

/* As a system call's sixth argument: the client has stopped this thread, whose context is the
 * fifth. */
#define FROZEN_THREAD_MARK UINT64_C(0x6e657a6f72666c61) /* "alfrozen" */

struct registers {
    uint64_t pc;
    uint64_t dwarf[33]; /* by DWARF register number */
};

static inline uint64_t machine_counter(void) {
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#endif
}

static inline uint64_t machine_thread_pointer(void) {
    uint64_t pointer;
#if defined(__x86_64__)
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
#else
    __asm__("mrs %0, tpidr_el0" : "=r"(pointer));
#endif
    return pointer;
}

/* What an unwinder needs to start in the calling function, whose frame must outlive their use. */
__attribute__((always_inline)) static inline void registers_from_here(struct registers *out) {
    *out = (struct registers){0};
#if defined(__x86_64__)
    __asm__ volatile("mov %%rbx, 8+3*8(%0); mov %%rbp, 8+6*8(%0); mov %%rsp, 8+7*8(%0)\n"
                     "mov %%r12, 8+12*8(%0); mov %%r13, 8+13*8(%0); mov %%r14, 8+14*8(%0)\n"
                     "mov %%r15, 8+15*8(%0); 1: lea 1b(%%rip), %%rax\n"
                     "mov %%rax, (%0); mov %%rax, 8+16*8(%0)"
                     :
                     : "D"(out)
                     : "rax", "memory");
#else
    __asm__ volatile("stp x19, x20, [%0, 160]; stp x21, x22, [%0, 176]; stp x23, x24, [%0, 192]\n"
                     "stp x25, x26, [%0, 208]; stp x27, x28, [%0, 224]; stp x29, x30, [%0, 240]\n"
                     "mov x9, sp; str x9, [%0, 256]; adr x9, .; str x9, [%0]"
                     :
                     : "r"(out)
                     : "x9", "memory");
#endif
}

void registers_from_context(struct registers *out, const ucontext_t *context);
void registers_from_ptrace(struct registers *out, const struct user_regs_struct *user);

/*
 * If `copy`, taken from `address`, is an alternate signal stack, returns the stack pointer that
 * the signal interrupted. Else 0.
 */
uint64_t stack_interrupted_sp(const void *copy, size_t size, uint64_t address);
