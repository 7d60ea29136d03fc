#include "collectord/symbols/unwind.h"

#define DEPTH_MAX 2000000
/* The frames of an overrun signal stack lead back to each other. */
#define INTERRUPTIONS_MAX 32

struct unwinder {
    const struct snapshot *snapshot;
    const struct thread_copy *thread;
    struct registers registers;
    struct backtrace *backtrace;
    struct frame outer[OUTER_FRAMES]; /* a ring */
    size_t depth;
    size_t interruptions;
    bool in_caller; /* the registers are those of the faulting frame's caller */
    bool ran_off_copy;
};

void backtrace_init(struct backtrace *backtrace, const struct thread_copy *thread) {
    backtrace->frames[0] = (struct frame){thread->registers.pc, true};
    backtrace->count = thread->has_registers;
    backtrace->omitted = 0;
    backtrace->truncated = true;
}

static pid_t no_next_thread(Dwfl *dwfl, void *unwinder, void **thread) {
    (void)dwfl;
    (void)unwinder;
    (void)thread;
    return 0;
}

static bool get_thread(Dwfl *dwfl, pid_t tid, void *unwinder, void **thread) {
    (void)dwfl;
    (void)tid;
    *thread = unwinder;
    return true;
}

static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *context) {
    (void)dwfl;
    struct unwinder *unwinder = context;
    bool found = thread_copy_read(unwinder->thread, address, word);
    unwinder->ran_off_copy |= !found;
    return found;
}

static bool set_registers(Dwfl_Thread *thread, void *context) {
    const struct unwinder *unwinder = context;
    dwfl_thread_state_register_pc(thread, unwinder->registers.pc);
    return dwfl_thread_state_registers(thread, 0, MACHINE_REGISTER_COUNT,
                                       unwinder->registers.dwarf);
}

static void add_frame(struct unwinder *unwinder, struct frame frame) {
    if (unwinder->depth < INNER_FRAMES)
        unwinder->backtrace->frames[unwinder->depth] = frame;
    else
        unwinder->outer[(unwinder->depth - INNER_FRAMES) % OUTER_FRAMES] = frame;
    unwinder->depth++;
}

static int on_frame(Dwfl_Frame *state, void *context) {
    struct unwinder *unwinder = context;
    struct frame frame;
    if (!dwfl_frame_pc(state, &frame.pc, NULL))
        return DWARF_CB_ABORT;
    unwinder->ran_off_copy = false;
    /* This looks one frame ahead, and fails where the stack cannot be followed. */
    if (!dwfl_frame_pc(state, &frame.pc, &frame.interrupted))
        frame.interrupted = unwinder->depth == 0;
#if defined(__aarch64__)
    frame.pc &= (UINT64_C(1) << 48) - 1; /* a signed return address */
#endif
    if (unwinder->in_caller)
        frame = (struct frame){frame.pc + 1, false};
    unwinder->in_caller = false;
    add_frame(unwinder, frame);
    unwinder->interruptions += frame.interrupted;
    return unwinder->depth < DEPTH_MAX && unwinder->interruptions < INTERRUPTIONS_MAX
               ? DWARF_CB_OK
               : DWARF_CB_ABORT;
}

/* A call through a bad pointer has no unwind data, but has only just stored its return address. */
static void return_from_stray_call(struct unwinder *unwinder) {
    struct registers *registers = &unwinder->registers;
#if defined(__x86_64__)
    uint64_t caller = 0;
    thread_copy_read(unwinder->thread, registers->dwarf[MACHINE_SP], &caller);
    size_t pushed = sizeof caller;
#else
    uint64_t caller = registers->dwarf[MACHINE_LINK];
    size_t pushed = 0;
#endif
    if (!snapshot_module_at(unwinder->snapshot, caller))
        return;
    add_frame(unwinder, (struct frame){registers->pc, true});
    registers->pc = caller - 1;
    registers->dwarf[MACHINE_SP] += pushed;
    unwinder->in_caller = true;
}

static void unwind_thread(Dwfl *dwfl, struct unwinder *unwinder) {
    if (unwinder->thread->jumped_astray)
        return_from_stray_call(unwinder);
    int result = dwfl_getthread_frames(dwfl, 1, on_frame, unwinder);
    if (unwinder->depth == 0)
        return;
    struct backtrace *backtrace = unwinder->backtrace;
    backtrace->count = min_size(unwinder->depth, ARRAY_SIZE(backtrace->frames));
    backtrace->omitted = unwinder->depth - backtrace->count;
    backtrace->truncated = result != 0 || unwinder->ran_off_copy;
    for (size_t i = INNER_FRAMES; i < backtrace->count; i++)
        backtrace->frames[i] =
            unwinder->outer[(backtrace->omitted + i - INNER_FRAMES) % OUTER_FRAMES];
}

void unwind_threads(Dwfl *dwfl, const struct snapshot *snapshot, struct backtrace *backtraces) {
    static const Dwfl_Thread_Callbacks callbacks = {.next_thread = no_next_thread,
                                                    .get_thread = get_thread,
                                                    .memory_read = read_word,
                                                    .set_initial_registers = set_registers};
    /* Any ELF header tells libdw the architecture, and the process's own files may all be gone. */
    static Elf64_Ehdr architecture = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_machine = MACHINE,
        .e_version = EV_CURRENT};
    static struct unwinder unwinder;
    if (!dwfl_attach_state(dwfl, elf_memory((char *)&architecture, sizeof architecture), 1,
                           &callbacks, &unwinder))
        return;
    for (size_t i = 0; i < snapshot->thread_count; i++) {
        const struct thread_copy *thread = &snapshot->threads[i];
        unwinder = (struct unwinder){.snapshot = snapshot,
                                     .thread = thread,
                                     .registers = thread->registers,
                                     .backtrace = &backtraces[i]};
        if (thread->has_registers)
            unwind_thread(dwfl, &unwinder);
    }
}
