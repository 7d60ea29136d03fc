#include "collectord/symbols/python_merge.h"

#include "collectord/model/json_values.h"
#include "shm/base/util.h"
#include "shm/python/python_frames.h"

struct entries {
    const char *next;
    const char *end;
    bool is_traceback;
    bool has_gap; /* beyond it, groups can no longer be counted off against native frames */
};

/* A program that has the interpreter linked in statically keeps all its frames. */
static bool is_interpreters(const json_t *frame) {
    const char *module = member_text(frame, "module");
    const char *name = path_base(module);
    return starts_with(name, "python") || starts_with(name, "libpython") ||
           starts_with(name, "libffi") || strstr(module, "/lib-dynload/");
}

static bool runs_python(const json_t *frame) {
    return starts_with(member_text(frame, "function"), "_PyEval_EvalFrameDefault");
}

static json_t *python_frame(const struct site *place) {
    return json_pack("{so so so sb sn sn sn sn ss}", "function", json_text(place->function), "file",
                     json_text(place->file), "line", json_integer_if(place->line, place->line),
                     "inlined", false, "module", "build_id", "offset", "address", "language",
                     "python");
}

/* Inserts the frames that share the next native one, or all that are left. Returns how many. */
static size_t insert_group(json_t *frames, size_t at, struct entries *entries, bool all) {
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
        json_t *frame = python_frame(&place);
        if (omitted)
            json_object_set_new(frame, "omitted_before", json_integer(omitted));
        omitted = 0;
        json_array_insert_new(frames, at + count++, frame);
    }
    return count;
}

/* Where Python frames go if the interpreter's loop has no symbol. */
static size_t first_interpreter_frame(const json_t *frames) {
    size_t at = 0;
    while (at < json_array_size(frames) &&
           !member_is_set(json_array_get(frames, at), "interpreter"))
        at++;
    return at;
}

bool python_merge_frames(json_t *frames, const struct thread_copy *thread) {
    if (!thread->python_frames_size)
        return false;
    struct entries entries = {.next = thread->python_frames,
                              .end = thread->python_frames + thread->python_frames_size};
    struct entries trial = entries;
    json_auto_t *alone = json_array();
    insert_group(alone, 0, &trial, true);
    if (trial.is_traceback) {
        json_array_clear(frames);
        json_array_extend(frames, alone);
        return true;
    }

    size_t index;
    json_t *frame;
    json_array_foreach (frames, index, frame) {
        if (is_interpreters(frame) && json_array_size(alone))
            json_object_set_new(frame, "interpreter", json_true());
    }
    size_t rest_at = first_interpreter_frame(frames);
    for (size_t at = 0; at < json_array_size(frames); at++)
        if (runs_python(json_array_get(frames, at))) {
            at += insert_group(frames, at, &entries, false);
            rest_at = at + 1;
        }
    insert_group(frames, rest_at, &entries, true);
    return false;
}
