#include "collectord/symbols/stacks_builder.h"

#include "collectord/base/memory.h"
#include "collectord/model/json_values.h"
#include "collectord/store/stacks_file.h"
#include "collectord/symbols/python_merge.h"
#include "collectord/symbols/symbol_cache.h"
#include "collectord/symbols/symbols.h"
#include "shm/format/names.h"

struct builder {
    const struct snapshot *snapshot;
    Dwfl *dwfl;
    const json_t *answers;
    json_t *cache; /* frames by address: threads and recursion repeat them */
};

static json_t *frames_at(struct builder *builder, struct frame frame) {
    auto_free char *key = string_printf("%d%lx", frame.interrupted, frame.pc);
    json_t *frames = json_object_get(builder->cache, key);
    if (frames)
        return frames;
    const struct module *module = snapshot_module_at(builder->snapshot, frame_place(frame));
    if (!(frames = symbol_cache_recall(builder->answers, module, frame_place(frame))))
        frames = symbols_at(module ? builder->dwfl : NULL, frame_place(frame));
    char build_id[BUILD_ID_TEXT_SIZE];
    size_t index;
    json_t *each;
    json_array_foreach (frames, index, each) {
        json_object_set_new(each, "module", json_text(module ? module->path : NULL));
        json_object_set_new(each, "build_id", json_text(module_build_id(module, build_id)));
        json_object_set_new(each, "offset",
                            module ? json_hex(frame_place(frame) - module->image.bias)
                                   : json_null());
        json_object_set_new(each, "address", json_hex(frame.pc));
    }
    json_object_set_new(builder->cache, key, frames);
    return frames;
}

/* The ways into the client library, which may be linked statically, and the header's inline path.
 */
static bool enters_client(const json_t *frame) {
    static const char *const entries[] = {
        "afterlog_emit_v1",    "afterlog_fail_v1", "afterlog_log",
        "afterlog_vlog",       "afterlog_dump",    "afterlog_throw_v1",
        "ending_by_mpi_abort", "ending_by_exit" /* by a tail call */};
    for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
        if (strcmp(member_text(frame, "function"), entries[i]) == 0)
            return true;
    return starts_with(member_text(frame, "function"), "afterlog_on_") ||
           starts_with(path_base(member_text(frame, "module")), "libafterlog.so") ||
           (strstr(member_text(frame, "file"), "/include/afterlog/") &&
            member_is_set(frame, "inlined"));
}

/* What one calls is the program's doing: a crash in printf is not ours. */
static bool is_wrapper(const json_t *frame) {
    return starts_with(path_base(member_text(frame, "module")), ADAPTER_PREFIX);
}

/* These call the program's operator<< and comparisons, which stay the program's. */
static bool is_in_cxx_header(const json_t *frame) {
    return starts_with(member_text(frame, "function"), "afterlog::") ||
           strstr(member_text(frame, "file"), "/include/afterlog/cxx_");
}

static json_t *thread_json(struct builder *builder, const struct thread_copy *thread,
                           const struct backtrace *backtrace) {
    json_t *frames = json_array();
    /* Outermost first, since whatever the client calls is its own, until a signal intervenes. */
    bool internal = false;
    for (size_t i = backtrace->count; i-- > 0;) {
        const json_t *here = frames_at(builder, backtrace->frames[i]);
        for (size_t j = json_array_size(here); j-- > 0;) {
            json_t *frame = json_copy(json_array_get(here, j));
            internal |= enters_client(frame) && !is_in_cxx_header(frame);
            if (internal || is_wrapper(frame) || is_in_cxx_header(frame))
                json_object_set_new(frame, "internal", json_true());
            if (i && j == 0 && backtrace->frames[i].interrupted)
                json_object_set_new(frame, "interrupted", json_true());
            if (i == INNER_FRAMES && j == 0 && backtrace->omitted)
                json_object_set_new(frame, "omitted_before",
                                    json_integer((json_int_t)backtrace->omitted));
            if (strcmp(member_text(frame, "function"), "afterlog_call_program") == 0)
                internal = false;
            json_array_insert_new(frames, 0, frame);
        }
        internal &= !backtrace->frames[i].interrupted;
    }
    bool is_traceback = python_merge_frames(frames, thread);
    return json_pack("{si so sb sb so}", "tid", thread->tid, "name", json_text(thread->name),
                     "faulting", thread->faulting, "truncated",
                     backtrace->truncated && !is_traceback, "frames", frames);
}

json_t *stacks_json(const struct snapshot *snapshot, const struct backtrace *backtraces, Dwfl *dwfl,
                    const json_t *answers) {
    json_auto_t *cache = json_object();
    struct builder builder = {snapshot, dwfl, answers, cache};
    json_t *threads = json_array();
    struct frame_pool *pool = frame_pool_new();
    for (size_t i = 0; i < snapshot->thread_count; i++) {
        json_t *thread = thread_json(&builder, &snapshot->threads[i], &backtraces[i]);
        frame_pool_share(pool, thread);
        json_array_append_new(threads, thread);
    }
    json_t *stacks = stacks_encode(pool, threads);
    frame_pool_free(pool);
    return stacks;
}
