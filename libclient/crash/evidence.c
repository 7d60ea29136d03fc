#include "libclient/crash/evidence.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libclient/core/guard.h"
#include "libclient/core/memory.h"
#include "libclient/core/segment_writer.h"
#include "libclient/core/settings.h"
#include "libclient/cpython/interpreter.h"
#include "libclient/crash/modules.h"
#include "libclient/crash/unloaded.h"
#include "libclient/cxx/exception.h"
#include "libclient/log/annotations.h"
#include "libclient/log/ring_writer.h"
#include "shm/base/procfs.h"
#include "shm/base/util.h"

/* The header, annotations, modules and stack. A slot that the process outlives adds its history. */
#define CAPTURE_SIZE ((size_t)256 << 10)
#define MODULES_SIZE_MAX ((size_t)112 << 10)
#define MODULES_FRESH_NS (100 * NS_PER_MS)
#define STACK_SIZE_MAX ((size_t)128 << 10)
#define SIGNAL_STACK_SIZE_MAX ((size_t)48 << 10)
#define OVERFLOW_REACH ((size_t)1 << 20)
#define SLOTS_SIZE_MAX ((size_t)64 << 20)
#define SLOT_COUNT_MIN 2

static struct evidence *final;
static int64_t final_modules_fresh_until_ns;
static struct evidence *slots[EVIDENCE_COUNT_MAX - 1];
static size_t slot_count;

bool evidence_reserve_final(void) {
    modules_start();
    return (final = segment_add_chunk(CHUNK_EVIDENCE, CAPTURE_SIZE, NULL));
}

void evidence_forget_parent(void) {
    final = NULL;
    final_modules_fresh_until_ns = 0;
    slot_count = 0;
}

struct evidence *evidence_final(void) {
    return segment_header() ? final : NULL;
}

bool evidence_claim_final(void) {
    return evidence_final() && (swap_if(&final->state, EVIDENCE_FREE, EVIDENCE_WRITING) ||
                                swap_if(&final->state, EVIDENCE_PROVISIONAL, EVIDENCE_WRITING));
}

static struct evidence *find_slot(void) {
    /* The acquire in the swap pairs with the collector's release: it has finished reading. */
    for (size_t i = 0; i < slot_count; i++)
        if (swap_if(&slots[i]->state, EVIDENCE_FREE, EVIDENCE_WRITING))
            return slots[i];
    size_t size = CAPTURE_SIZE + ring_chunk_size();
    if (slot_count == ARRAY_SIZE(slots) ||
        (slot_count >= SLOT_COUNT_MIN && (slot_count + 1) * size > SLOTS_SIZE_MAX))
        return NULL;
    struct evidence *evidence = segment_add_sparse_chunk(
        CHUNK_EVIDENCE, CAPTURE_SIZE + RING_KIND_COUNT * ring_chunk_size(), CAPTURE_SIZE, NULL);
    if (evidence) {
        store_relaxed(&evidence->state, EVIDENCE_WRITING);
        slots[slot_count++] = evidence;
    }
    return evidence;
}

struct evidence *evidence_claim(struct segment_header *header) {
    struct evidence *evidence = NULL;
    struct guard guard;
    if (guard_lock(&guard)) {
        evidence = find_slot();
        guard_unlock(&guard);
    }
    if (evidence)
        store_relaxed(&evidence->sequence, add_relaxed(&header->last_sequence, 1));
    else
        add_relaxed(&header->incidents_dropped, 1);
    return evidence;
}

static struct extent place(size_t *used, size_t size) {
    struct extent extent = {(uint32_t)*used, (uint32_t)size};
    *used += round_up(size, 8);
    return extent;
}

static void copy_stack(struct evidence *evidence, size_t index, uint64_t sp, size_t *used,
                       size_t limit) {
    uint64_t address = (sp - MACHINE_RED_ZONE) / 8 * 8;
    char *out = (char *)evidence + *used;
    size_t size;
    /* After an overflow the stack pointer is below the stack. */
    while (!(size = memory_copy(address, out, min_size(limit, CAPTURE_SIZE - *used))) &&
           address + MACHINE_RED_ZONE + 8 - sp < OVERFLOW_REACH)
        address = round_up(address + 1, SEGMENT_ALIGNMENT);
    evidence->stack_addresses[index] = address;
    evidence->stacks[index] = place(used, size);
}

static void copy_stacks(struct evidence *evidence, size_t *used) {
    uint64_t sp = evidence->registers.dwarf[MACHINE_SP];
    stack_t alternate;
    bool in_handler =
        sigaltstack(NULL, &alternate) == 0 && sp - (uintptr_t)alternate.ss_sp < alternate.ss_size;
    copy_stack(evidence, 0, sp, used, in_handler ? SIGNAL_STACK_SIZE_MAX : STACK_SIZE_MAX);
    evidence->stacks[1] = (struct extent){0};
    if (!in_handler)
        return;
    sp = stack_interrupted_sp((char *)evidence + evidence->stacks[0].offset,
                              evidence->stacks[0].size, evidence->stack_addresses[0]);
    if (sp)
        copy_stack(evidence, 1, sp, used, STACK_SIZE_MAX);
}

static void describe(struct evidence *evidence, const struct trigger *trigger) {
    static const struct site no_site;
    static const siginfo_t no_signal;
    const struct site *site = trigger->site ? trigger->site : &no_site;
    const siginfo_t *signal = trigger->signal ? trigger->signal : &no_signal;
    evidence->kind = trigger->kind;
    evidence->tid = (int32_t)syscall(SYS_gettid);
    prctl(PR_GET_NAME, evidence->thread_name, 0, 0, 0);
    evidence->at = clock_anchor_now(settings.clock);
    evidence->cleared_before_ticks = load_relaxed(&segment_header()->cleared_before_ticks);
    evidence->signal = signal->si_signo;
    evidence->signal_code = signal->si_code;
    evidence->fault_address = signal->si_code > 0 ? (uintptr_t)signal->si_addr : 0;
    evidence->sender_pid = signal->si_code <= 0 ? signal->si_pid : 0;
    evidence->from_ancestor = evidence->sender_pid && !signal_is_crash(signal->si_signo) &&
                              process_descends_from(evidence->sender_pid);
    evidence->abort_code = trigger->abort_code;
    evidence->is_in_handler = false;
    evidence->line = site->line;
    copy_string(evidence->file, sizeof evidence->file, site->file);
    copy_string(evidence->function, sizeof evidence->function, site->function);

    struct text message = text_over(evidence->message, sizeof evidence->message);
    text_append(&message, trigger->message ? trigger->message : "");
    text_mark_cut(&message);
}

/* A runtime that faults on purpose does so often, and listing the modules is most of the cost. */
static size_t list_modules(const struct evidence *evidence, char *out,
                           const struct trigger *trigger) {
    if (trigger->may_be_handled && evidence->at.monotonic_ns < final_modules_fresh_until_ns)
        return min_size(evidence->modules.size, MODULES_SIZE_MAX);
    if (evidence == final)
        final_modules_fresh_until_ns = evidence->at.monotonic_ns + MODULES_FRESH_NS;
    return modules_list(out, MODULES_SIZE_MAX);
}

static size_t write_process_note(const struct evidence *evidence, struct process_note *note) {
    if (evidence->kind == EVIDENCE_ERROR)
        return 0;
    for (int i = 0; i < NOTED_LIMIT_COUNT; i++) {
        struct rlimit limit;
        note->limits[i] = getrlimit(i, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
    }
    copy_string(note->unloaded, sizeof note->unloaded, unloaded_name_at(evidence->fault_address));
    return sizeof *note;
}

static size_t write_python_frames(char *out, const struct python_frames *traceback) {
    if (!traceback)
        return interpreter_write_frames(out);
    memcpy(out, traceback->out, traceback->size);
    return traceback->size;
}

/* A ring that there is no room to copy is read where it is. */
static struct extent set_aside(struct evidence *evidence, const struct thread *thread,
                               enum ring_kind kind) {
    const struct ring_writer *ring = thread ? &thread->rings[kind] : NULL;
    struct guard guard;
    if (evidence == final || !ring || !ring->shared || !guard_lock(&guard))
        return (struct extent){0};
    struct extent extent = {(uint32_t)(CAPTURE_SIZE + kind * ring_chunk_size()),
                            (uint32_t)ring_chunk_size()};
    bool has_room =
        segment_fill((char *)evidence + extent.offset, ring->shared, ring_used_size(ring));
    guard_unlock(&guard);
    return has_room ? extent : (struct extent){0};
}

void evidence_capture(struct evidence *evidence, const struct trigger *trigger) {
    describe(evidence, trigger);
    char *base = (char *)evidence;
    const struct thread *thread = thread_peek();
    evidence->history = set_aside(evidence, thread, RING_ORDINARY);
    if (evidence->history.size)
        evidence->history_mark = thread->rings[RING_ORDINARY].shared->chunk.mark;
    for (enum ring_kind kind = RING_ORDINARY + 1; kind < RING_KIND_COUNT; kind++)
        evidence->other_histories[kind - 1] = set_aside(evidence, thread, kind);
    size_t used = sizeof *evidence;
    evidence->modules = place(&used, list_modules(evidence, base + used, trigger));
    evidence->annotations = place(&used, annotations_set_aside((struct annotation *)(base + used)));
    evidence->python_frames = place(&used, write_python_frames(base + used, trigger->traceback));
    evidence->exception =
        place(&used, evidence == final ? exception_note(trigger, (void *)(base + used)) : 0);
    evidence->process = place(&used, write_process_note(evidence, (void *)(base + used)));
    if (trigger->context)
        registers_from_context(&evidence->registers, trigger->context);
    else
        registers_from_here(&evidence->registers);
    copy_stacks(evidence, &used);
}

void evidence_publish(struct evidence *evidence, enum evidence_state state) {
    /* Pairs with the acquire in evidence_read(). */
    store_release(&evidence->state, state);
}

static bool is_unsaved(const struct evidence *evidence) {
    uint32_t state = load_relaxed(&evidence->state);
    return state == EVIDENCE_HELD || state == EVIDENCE_PENDING;
}

bool evidence_is_unsaved(void) {
    struct guard guard;
    if (!guard_lock(&guard))
        return true;
    bool unsaved = is_unsaved(final);
    for (size_t i = 0; i < slot_count; i++)
        unsaved |= is_unsaved(slots[i]);
    guard_unlock(&guard);
    return unsaved;
}
