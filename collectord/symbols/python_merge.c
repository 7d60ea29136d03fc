#include "collectord/symbols/python_merge.h"

#include "shm/base/util.h"
#include "shm/python/python_frames.h"

struct entries {
    const char *next;
    const char *end;
    bool is_traceback;
    bool has_gap; /* beyond it, groups can no longer be counted off against native frames */
};

/* A program that has the interpreter linked in statically keeps all its frames. */
static bool is_interpreters(const struct stack_frame *frame) {
    const char *name = path_base(frame->module);
    return starts_with(name, "python") || starts_with(name, "libpython") ||
           starts_with(name, "libffi") || strstr(frame->module, "/lib-dynload/");
}

static bool runs_python(const struct stack_frame *frame) {
    return starts_with(frame->function, "_PyEval_EvalFrameDefault");
}

/* Inserts the frames that share the next native one, or all that are left. Returns how many. */
static size_t insert_group(struct frame_list *list, size_t at, struct entries *entries, bool all) {
    size_t count = 0;
    uint32_t omitted = 0;
    uint32_t kind;
    struct site place;
    for (size_t size; (size = site_entry_read(entries->next, (size_t)(entries->end - entries->next),
                                              &kind, &place));) {
        entries->next += size;
        entries->is_traceback |= kind == PYTHON_UNWOUND;
        entries->has_gap |= kind == PYTHON_OMITTED;
        if (kind == PYTHON_CALLED_BY_C && !all && !entries->has_gap)
            break;
        if (kind == PYTHON_OMITTED)
            omitted = place.line;
        if (kind != PYTHON_RUNNING && kind != PYTHON_UNWOUND)
            continue;
        struct stack_frame *frame = frame_list_insert(list, at + count++);
        frame->function = stored_text(place.function);
        frame->file = stored_text(place.file);
        frame->line = place.line;
        frame->language = LANGUAGE_PYTHON;
        frame->omitted_before = omitted;
        omitted = 0;
    }
    return count;
}

/* Where Python frames go if the interpreter's loop has no symbol. */
static size_t first_interpreter_frame(const struct frame_list *list) {
    size_t at = 0;
    while (at < list->count && !list->frames[at].interpreter)
        at++;
    return at;
}

bool python_merge_frames(struct frame_list *list, const struct thread_copy *thread) {
    if (!thread->python_frames_size)
        return false;
    struct entries entries = {.next = thread->python_frames,
                              .end = thread->python_frames + thread->python_frames_size};
    struct entries trial = entries;
    auto_frame_list struct frame_list alone = {0};
    insert_group(&alone, 0, &trial, true);
    if (trial.is_traceback) {
        frame_list_done(list);
        frame_list_append_copies(list, &alone);
        return true;
    }

    for (size_t i = 0; i < list->count; i++)
        list->frames[i].interpreter = alone.count && is_interpreters(&list->frames[i]);
    size_t rest_at = first_interpreter_frame(list);
    for (size_t at = 0; at < list->count; at++)
        if (runs_python(&list->frames[at])) {
            at += insert_group(list, at, &entries, false);
            rest_at = at + 1;
        }
    insert_group(list, rest_at, &entries, true);
    return false;
}
