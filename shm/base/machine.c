#include "shm/base/machine.h"

#include "shm/base/util.h"

#if defined(__x86_64__)
#define CONTEXT_SP_OFFSET offsetof(ucontext_t, uc_mcontext.gregs[REG_RSP])

void registers_from_context(struct registers *out, const ucontext_t *context) {
    static const int order[MACHINE_REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    *out = (struct registers){.pc = (uint64_t)context->uc_mcontext.gregs[REG_RIP]};
    for (size_t i = 0; i < ARRAY_SIZE(order); i++)
        out->dwarf[i] = (uint64_t)context->uc_mcontext.gregs[order[i]];
}

void registers_from_ptrace(struct registers *out, const struct user_regs_struct *user) {
    *out = (struct registers){user->rip,
                              {user->rax, user->rdx, user->rcx, user->rbx, user->rsi, user->rdi,
                               user->rbp, user->rsp, user->r8, user->r9, user->r10, user->r11,
                               user->r12, user->r13, user->r14, user->r15, user->rip}};
}
#else
#define CONTEXT_SP_OFFSET offsetof(ucontext_t, uc_mcontext.sp)

void registers_from_context(struct registers *out, const ucontext_t *context) {
    *out = (struct registers){.pc = context->uc_mcontext.pc};
    memcpy(out->dwarf, context->uc_mcontext.regs, sizeof context->uc_mcontext.regs);
    out->dwarf[MACHINE_SP] = context->uc_mcontext.sp;
}

void registers_from_ptrace(struct registers *out, const struct user_regs_struct *user) {
    *out = (struct registers){.pc = user->pc};
    memcpy(out->dwarf, user->regs, sizeof user->regs);
    out->dwarf[MACHINE_SP] = user->sp;
}
#endif

#define SIGNAL_FRAME_SEARCH_SIZE ((size_t)256 * 1024)

static uint64_t word_at(const void *copy, size_t offset) {
    uint64_t word;
    memcpy(&word, (const char *)copy + offset, sizeof word);
    return word;
}

uint64_t stack_interrupted_sp(const void *copy, size_t size, uint64_t address) {
    /* The kernel's signal frame gives itself away: it lies inside the stack that it describes. */
    size = min_size(size, SIGNAL_FRAME_SEARCH_SIZE);
    for (size_t at = -address % 8; at + CONTEXT_SP_OFFSET + 8 <= size; at += 8) {
        uint64_t base = word_at(copy, at + offsetof(ucontext_t, uc_stack.ss_sp));
        uint64_t length = word_at(copy, at + offsetof(ucontext_t, uc_stack.ss_size));
        uint64_t sp = word_at(copy, at + CONTEXT_SP_OFFSET);
        if (word_at(copy, at + offsetof(ucontext_t, uc_link)) == 0 &&
            word_at(copy, at + offsetof(ucontext_t, uc_flags)) < 256 && base != 0 &&
            length < (1U << 30) && address + at - base < length && sp != 0 && sp - base >= length)
            return sp;
    }
    return 0;
}
