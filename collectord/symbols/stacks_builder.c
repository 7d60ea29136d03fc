#include "collectord/symbols/stacks_builder.h"

#include "collectord/base/memory.h"
#include "collectord/symbols/python_merge.h"
#include "collectord/symbols/symbols.h"
#include "shm/format/names.h"

struct builder {
    const struct snapshot *snapshot;
    Dwfl *dwfl;
    const struct posted_symbols *posted;
    /* The frames at each address, since threads and recursion repeat them. */
    struct string_index addresses;
    struct frame_list *lists;
    size_t list_count;
};

static const struct frame_list *frames_at(struct builder *builder, struct frame frame) {
    auto_free char *key = string_printf("%d%lx", frame.interrupted, frame.pc);
    size_t number = string_index_add(&builder->addresses, key);
    if (number < builder->list_count)
        return &builder->lists[number];
    uint64_t place = frame_place(frame);
    const struct module *module = snapshot_module_at(builder->snapshot, place);
    struct frame_list *list = array_push(builder->lists, builder->list_count);
    *list = posted_symbols_at(builder->posted, module, place);
    if (!list->count)
        *list = symbols_at(module ? builder->dwfl : NULL, place);
    char build_id[BUILD_ID_TEXT_SIZE];
    for (struct stack_frame *each = list->frames; each < list->frames + list->count; each++) {
        each->address = (struct optional_address){true, frame.pc};
        if (!module && snapshot_has_generated_code(builder->snapshot, place))
            stored_text_set(&each->function, "(generated code)");
        if (!module)
            continue;
        each->module = stored_text(module->path);
        each->build_id = stored_text(module_build_id(module, build_id));
        each->offset = (struct optional_address){true, place - module->image.bias};
    }
    return list;
}

/* The entries of the client library, which may be linked statically, and its inline functions. */
static bool enters_client(const struct stack_frame *frame) {
    static const char *const entries[] = {
        "afterlog_emit_v1",    "afterlog_fail_v1", "afterlog_log",
        "afterlog_vlog",       "afterlog_dump",    "afterlog_throw_v1",
        "ending_by_mpi_abort", "ending_by_exit" /* by a tail call */};
    for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
        if (strcmp(frame->function, entries[i]) == 0)
            return true;
    return starts_with(frame->function, "afterlog_on_") ||
           starts_with(path_base(frame->module), "libafterlog.so") ||
           (strstr(frame->file, "/include/afterlog/") && frame->inlined);
}

/* What an adapter's wrapper calls is the program's doing: a crash in printf is not ours. */
static bool is_wrapper(const struct stack_frame *frame) {
    return starts_with(path_base(frame->module), ADAPTER_PREFIX);
}

/* The C++ headers call the program's operator<< and comparisons, which stay the program's. */
static bool is_in_cxx_header(const struct stack_frame *frame) {
    return starts_with(frame->function, "afterlog::") ||
           strstr(frame->file, "/include/afterlog/cxx_");
}

/* Outermost first, since whatever the client calls is its own, until a signal intervenes. */
static void mark_internal_frames(struct frame_list *list) {
    bool in_client = false;
    for (size_t i = list->count; i-- > 0;) {
        struct stack_frame *frame = &list->frames[i];
        bool in_header = is_in_cxx_header(frame);
        in_client |= enters_client(frame) && !in_header;
        frame->internal = in_client || in_header || is_wrapper(frame);
        if (frame->interrupted || strcmp(frame->function, "afterlog_call_program") == 0)
            in_client = false;
    }
}

static void add_thread(struct builder *builder, struct stacks *stacks,
                       const struct thread_copy *copy, const struct backtrace *backtrace) {
    auto_frame_list struct frame_list list = {0};
    for (size_t i = 0; i < backtrace->count; i++) {
        size_t first = list.count;
        frame_list_append_copies(&list, frames_at(builder, backtrace->frames[i]));
        list.frames[first].interrupted = i && backtrace->frames[i].interrupted;
        list.frames[first].omitted_before = i == INNER_FRAMES ? backtrace->omitted : 0;
        for (size_t at = first;
             backtrace->guessed_from && i >= backtrace->guessed_from && at < list.count; at++)
            list.frames[at].guessed = true;
    }
    mark_internal_frames(&list);
    bool is_traceback = python_merge_frames(&list, copy);
    const struct stack_thread thread = {.tid = copy->tid,
                                        .name = stored_text(copy->name),
                                        .faulting = copy->faulting,
                                        .waits = stored_text(copy->waits),
                                        .truncated = backtrace->truncated && !is_traceback};
    stacks_add_thread(stacks, &thread, list.frames, list.count);
    stored_text_free(thread.name);
    stored_text_free(thread.waits);
}

struct stacks *stacks_build(const struct snapshot *snapshot, const struct backtrace *backtraces,
                            Dwfl *dwfl, const struct posted_symbols *posted) {
    struct builder builder = {.snapshot = snapshot, .dwfl = dwfl, .posted = posted};
    struct stacks *stacks = stacks_new();
    for (size_t i = 0; i < snapshot->thread_count; i++)
        add_thread(&builder, stacks, &snapshot->threads[i], &backtraces[i]);
    for (size_t i = 0; i < builder.list_count; i++)
        frame_list_done(&builder.lists[i]);
    free(builder.lists);
    string_index_done(&builder.addresses);
    return stacks;
}
