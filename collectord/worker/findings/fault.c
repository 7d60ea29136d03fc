/* What lies behind a fault's signal, as far as the process's memory shows it. */
#include <signal.h>
#include <sys/resource.h>

#include "collectord/model/amounts.h"
#include "collectord/worker/findings/inquiry.h"

/* A fault this far below the stack pointer is still an access to the stack. */
#define BELOW_SP_MAX 4096
/* Past the end of the stack by more than this, the last frame alone is to blame. */
#define LARGE_FRAME_MIN ((uint64_t)256 << 10)

#if defined(__x86_64__)
/* NULL for a trap. */
static const char *instruction_text(const uint8_t *code) {
    static const uint8_t prefixes[] = {0x66, 0x67, 0xf2, 0xf3, 0x2e, 0x3e, 0x64, 0x65};
    for (int i = 0; i < 4 && (memchr(prefixes, *code, sizeof prefixes) || (*code & 0xf0) == 0x40);
         i++)
        code++;
    /* ud2, ud1 and ud0 */
    if (code[0] == 0x0f && (code[1] == 0x0b || code[1] == 0xb9 || code[1] == 0xff))
        return NULL;
    bool is_vex = code[0] == 0xc4 || code[0] == 0xc5;
    return code[0] == 0x62 && !__builtin_cpu_supports("avx512f") ? "an AVX-512 instruction"
           : is_vex && !__builtin_cpu_supports("avx2")           ? "an AVX or AVX2 instruction"
                                                                 : "an instruction";
}
#else
static const char *instruction_text(const uint8_t *code) {
    bool is_udf = !code[2] && !code[3];
    return is_udf ? NULL : (code[3] & 0x1e) == 0x04 ? "an SVE instruction" : "an instruction";
}
#endif

static void find_instruction(const struct inquiry *inquiry, const struct evidence *fault) {
    const struct module *module =
        snapshot_module_at(&inquiry->capture->snapshot, fault->registers.pc);
    if (!inquiry->has_instruction || (module && module->is_unrelocated))
        return;
    const char *where = module ? path_base(module->path) : "generated code";
    const char *instruction = instruction_text(inquiry->instruction);
    if (!instruction) {
        summary_add_finding(inquiry->summary, FINDING_TRAP,
                            "%s has a deliberate trap here, as for a failed check or a missing "
                            "return; another CPU would not help",
                            where);
        return;
    }
    char info[1024];
    read_text(info, sizeof info, "/proc/cpuinfo");
    const char *model = status_field(info, "model name\t");
    auto_free char *name =
        *model ? string_printf(" (%.*s)", (int)strcspn(model + 1, "\n"), model + 1) : NULL;
    summary_add_finding(inquiry->summary, FINDING_INSTRUCTION,
                        "%s has %s here that this CPU%s lacks, unless these bytes are no code; "
                        "build it for this node, without another's -march=native",
                        where, instruction, name ?: "");
}

static const char *stack_remedy(const struct stack_thread *thread, bool is_main) {
    for (size_t i = 0; !is_main && i < thread->frame_count; i++) {
        const char *module = path_base(thread->frames[i]->module);
        if (starts_with(module, "libgomp") || starts_with(module, "libomp") ||
            starts_with(module, "libiomp"))
            return "OMP_STACKSIZE";
    }
    return is_main ? "`ulimit -s`" : "the thread's stack size, whose default is `ulimit -s`";
}

static void find_overflow(const struct inquiry *inquiry, const struct evidence *fault) {
    const struct snapshot *snapshot = &inquiry->capture->snapshot;
    const struct stack_thread *thread = inquiry->capture->first_thread;
    const struct mapping *stack = snapshot_stack_of(snapshot, snapshot->threads);
    uint64_t sp = fault->registers.dwarf[MACHINE_SP];
    if (!stack || !thread || sp >= stack->start + BELOW_SP_MAX ||
        fault->fault_address == fault->registers.pc || fault->fault_address < sp - BELOW_SP_MAX ||
        fault->fault_address >= stack->start)
        return;
    bool is_far = sp + LARGE_FRAME_MIN < stack->start;
    /* A coroutine has a stack of its own, and that is readable. */
    const struct mapping *other = snapshot_mapping_at(snapshot, sp + BELOW_SP_MAX);
    if (is_far &&
        (thread->truncated || (other && other->readable && fault->fault_address < other->start)))
        return;
    bool is_main = fault->tid == snapshot->main_tid;
    uint64_t limit =
        (is_main ? inquiry_limit(inquiry, RLIMIT_STACK) : 0) ?: stack->end - stack->start;
    char sizes[2][AMOUNT_TEXT_SIZE];
    size_text(limit, sizes[0]);
    inquiry->summary->fault->stack_overflow = true;
    if (is_far)
        summary_add_finding(inquiry->summary, FINDING_STACK,
                            "one large frame needed %s of stack, and the thread has %s; put large "
                            "arrays on the heap, or raise %s",
                            size_text(stack->end - sp, sizes[1]), sizes[0],
                            stack_remedy(thread, is_main));
    else
        summary_add_finding(
            inquiry->summary, FINDING_STACK,
            "the thread has used up its %s of stack; unless a recursion is endless, raise %s",
            sizes[0], stack_remedy(thread, is_main));
}

void find_fault(struct inquiry *inquiry) {
    const struct evidence *fault = inquiry_fault(inquiry);
    const struct snapshot *snapshot = &inquiry->capture->snapshot;
    if (!fault)
        return;
    if (fault->signal == SIGILL)
        find_instruction(inquiry, fault);
    if (fault->signal == SIGSEGV)
        find_overflow(inquiry, fault);
    if (*inquiry->note.unloaded && fault->signal == SIGSEGV &&
        !inquiry->summary->fault->stack_overflow &&
        !snapshot_module_at(snapshot, fault->fault_address) &&
        (fault->signal_code == SEGV_MAPERR || fault->fault_address == fault->registers.pc))
        summary_add_finding(inquiry->summary, FINDING_UNLOADED,
                            fault->fault_address == fault->registers.pc
                                ? "it called into %s, which had been unloaded"
                                : "the address is where %s lay until it was unloaded",
                            inquiry->note.unloaded);
    if (snapshot_has_generated_code(snapshot, fault->registers.pc))
        summary_add_finding(
            inquiry->summary, FINDING_GENERATED_CODE,
            "the fault is in code that was generated at run time, so its callers are guesses");
}
