/* The C++ exception that an incident is about. */
#include <libiberty/demangle.h>

#include "collectord/base/memory.h"
#include "collectord/worker/backtrace_chunk.h"
#include "collectord/worker/source.h"

static bool stack_has(const json_t *stacks, const char *function) {
    const json_t *thread = json_array_get(json_object_get(stacks, "threads"), 0);
    size_t index;
    const json_t *frame;
    json_array_foreach (json_object_get(thread, "frames"), index, frame) {
        /* Whether a name has its namespace and parameters depends on the debug information. */
        const char *name = member_text(frame, "function");
        name += starts_with(name, "__cxxabiv1::") ? strlen("__cxxabiv1::") : 0;
        if (strcspn(name, "(") == strlen(function) && starts_with(name, function))
            return true;
    }
    return false;
}

/* None of these is on the stack any more once a catch block runs. */
static bool is_still_thrown(const json_t *stacks) {
    static const char *const throwers[] = {"__cxa_throw",
                                           "__cxa_rethrow",
                                           "std::rethrow_exception",
                                           "__cxa_rethrow_primary_exception",
                                           "__gxx_personality_v0",
                                           "__cxa_call_terminate",
                                           "__cxa_call_unexpected",
                                           "__clang_call_terminate"};
    for (size_t i = 0; i < ARRAY_SIZE(throwers); i++)
        if (stack_has(stacks, throwers[i]))
            return true;
    return false;
}

static void set_exception(json_t *summary, const char *type, const char *what, bool uncaught) {
    json_object_set_new(summary, "exception",
                        json_pack("{so so sb}", "type", json_text(type), "what", json_text(what),
                                  "uncaught", uncaught));
}

static void set_from_note(struct incident_files *files, const char *shared) {
    struct exception_note note;
    memcpy(&note, shared, sizeof note);
    note.type[sizeof note.type - 1] = note.what[sizeof note.what - 1] = '\0';
    auto_free char *demangled =
        cplus_demangle(note.type, DMGL_TYPES | DMGL_PARAMS | DMGL_ANSI | DMGL_GNU_V3);
    const char *type = demangled ? demangled : note.type;
    if (is_still_thrown(files->stacks)) {
        set_exception(files->summary, type, note.what, true);
        if (note.what_failed)
            summary_add_note(files->summary,
                             "the exception's what() crashed, or did not return in time");
    } else {
        summary_add_note(files->summary, "the thread was handling the exception %s%s%s", type,
                         *note.what ? ": " : "", note.what);
    }
}

static void finish(struct capture *capture, void *state) {
    (void)state;
    struct incident_files *files = capture->files;
    const struct capture_request *request = capture->request;
    const struct evidence *evidence = capture->evidence;
    if (!evidence)
        return;
    if (evidence->exception.size >= sizeof(struct exception_note))
        set_from_note(files, request->chunk->data + evidence->exception.offset);
    else if (backtrace_chunk_find(request->segment, evidence->sequence))
        set_exception(files->summary, "afterlog::error", evidence->message, false);
}

const struct source exception_source = {.finish = finish, .finishes_last = true};
