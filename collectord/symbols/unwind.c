#include "collectord/symbols/unwind.h"

#include "collectord/symbols/call_sites.h"

#define DEPTH_MAX 2000000
#define SCANNED_WORDS_MAX 4096
#define GUESSES_MAX 16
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
    uint64_t reads[8]; /* the last addresses */
    size_t read_count;
    /* The first frame outside any module, as in generated code. */
    bool has_gap;
    size_t gap_depth;
    uint64_t gap_sp;
};

void backtrace_init(struct backtrace *backtrace, const struct thread_copy *thread) {
    backtrace->frames[0] = (struct frame){thread->registers.pc, true};
    backtrace->count = thread->has_registers;
    backtrace->omitted = backtrace->guessed_from = 0;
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
    unwinder->reads[unwinder->read_count++ % ARRAY_SIZE(unwinder->reads)] = address;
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

/* libdw has just read this frame's return address, among its last words. */
static void note_gap(struct unwinder *unwinder, uint64_t pc) {
    unwinder->has_gap = true;
    unwinder->gap_depth = unwinder->depth;
    unwinder->gap_sp = unwinder->depth ? 0 : unwinder->registers.dwarf[MACHINE_SP];
    uint64_t word;
    for (size_t i = 0; unwinder->depth && i < ARRAY_SIZE(unwinder->reads); i++)
        if (thread_copy_read(unwinder->thread, unwinder->reads[i], &word) && word == pc)
            unwinder->gap_sp = unwinder->reads[i] + sizeof word;
}

static int on_frame(Dwfl_Frame *state, void *context) {
    struct unwinder *unwinder = context;
    struct frame frame;
    if (!dwfl_frame_pc(state, &frame.pc, NULL))
        return DWARF_CB_ABORT;
    unwinder->ran_off_copy = false;
    if (!unwinder->has_gap && !snapshot_module_at(unwinder->snapshot, frame.pc))
        note_gap(unwinder, frame.pc);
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

static void follow_frames(Dwfl *dwfl, struct unwinder *unwinder) {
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

/* Goes on from other registers after the first `depth` frames. Keeps the result only if it reaches
 * the outermost frame. */
static bool try_guess(Dwfl *dwfl, struct unwinder *unwinder, struct registers registers,
                      size_t depth) {
    struct backtrace *kept = unwinder->backtrace;
    struct backtrace guess = *kept;
    *unwinder = (struct unwinder){.snapshot = unwinder->snapshot,
                                  .thread = unwinder->thread,
                                  .registers = registers,
                                  .backtrace = &guess,
                                  .depth = depth,
                                  .in_caller = depth > 0};
    follow_frames(dwfl, unwinder);
    unwinder->backtrace = kept;
    if (guess.truncated || (depth && unwinder->has_gap) || guess.count <= depth + 1)
        return false;
    guess.guessed_from = depth ?: kept->count;
    /* Frame pointers may have led there already, and through each generated frame. */
    size_t first = depth;
    while (first < kept->count && !snapshot_module_at(unwinder->snapshot, kept->frames[first].pc))
        first++;
    if (kept->truncated || first == kept->count || kept->frames[first].pc != guess.frames[depth].pc)
        *kept = guess;
    return true;
}

/* Generated code has no unwind data, and is entered by an indirect call. */
static void scan_past_gap(Dwfl *dwfl, struct unwinder *unwinder) {
    const struct thread_copy *thread = unwinder->thread;
    const uint64_t sp = unwinder->gap_sp;
    const size_t depth = unwinder->gap_depth + 1;
    unwinder->backtrace->guessed_from = depth;
    size_t guesses = 0;
    uint64_t word;
    for (uint64_t slot = sp; slot < sp + SCANNED_WORDS_MAX * sizeof word && guesses < GUESSES_MAX &&
                             thread_copy_read(thread, slot, &word);
         slot += sizeof word) {
        if (!follows_indirect_call(dwfl, word))
            continue;
        guesses++;
        struct registers registers = thread->registers;
        registers.pc = word - 1;
        registers.dwarf[MACHINE_SP] = slot + sizeof word;
        /* The caller's frame pointer is untouched, or was pushed by the generated code or by its
         * callee. */
        const uint64_t saved_at[] = {0, slot - sizeof word, sp - 2 * sizeof word};
        for (size_t i = 0; i < ARRAY_SIZE(saved_at); i++)
            if ((!i || thread_copy_read(thread, saved_at[i], &registers.dwarf[MACHINE_FP])) &&
                try_guess(dwfl, unwinder, registers, depth))
                return;
    }
}

/* Code that is not optimized needs the frame pointer. That points at a saved one, and a return
 * address. */
static void scan_for_frame_pointer(Dwfl *dwfl, struct unwinder *unwinder) {
    const struct thread_copy *thread = unwinder->thread;
    struct registers registers = thread->registers;
    const uint64_t sp = registers.dwarf[MACHINE_SP];
    size_t guesses = 0;
    uint64_t word;
    for (uint64_t slot = sp; slot < sp + SCANNED_WORDS_MAX * sizeof word && guesses < GUESSES_MAX &&
                             thread_copy_read(thread, slot + sizeof word, &word);
         slot += sizeof word) {
        if (!follows_call(dwfl, word))
            continue;
        guesses++;
        registers.dwarf[MACHINE_FP] = slot;
        if (try_guess(dwfl, unwinder, registers, 0))
            return;
    }
}

static void unwind_thread(Dwfl *dwfl, struct unwinder *unwinder) {
    if (unwinder->thread->jumped_astray)
        return_from_stray_call(unwinder);
    follow_frames(dwfl, unwinder);
    if (unwinder->gap_sp && unwinder->gap_depth < INNER_FRAMES && !unwinder->thread->jumped_astray)
        scan_past_gap(dwfl, unwinder);
    else if (unwinder->thread->is_uninterruptible && unwinder->backtrace->truncated)
        scan_for_frame_pointer(dwfl, unwinder);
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
