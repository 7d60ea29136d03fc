/* The C++ exception that an incident is about. */
#include <libiberty/demangle.h>

#include "collectord/base/memory.h"
#include "collectord/worker/backtrace_chunk.h"
#include "collectord/worker/source.h"

static bool stack_has(const struct stack_thread *thread, const char *function) {
    for (size_t i = 0; thread && i < thread->frame_count; i++) {
        /* Whether a name has its namespace and parameters depends on the debug information. */
        const char *name = thread->frames[i]->function;
        name += starts_with(name, "__cxxabiv1::") ? strlen("__cxxabiv1::") : 0;
        if (strcspn(name, "(") == strlen(function) && starts_with(name, function))
            return true;
    }
    return false;
}

/* None of these functions is on the stack any more once a catch block runs. */
static bool is_still_thrown(const struct stack_thread *thread) {
    static const char *const throwers[] = {"__cxa_throw",
                                           "__cxa_rethrow",
                                           "std::rethrow_exception",
                                           "__cxa_rethrow_primary_exception",
                                           "__gxx_personality_v0",
                                           "__cxa_call_terminate",
                                           "__cxa_call_unexpected",
                                           "__clang_call_terminate"};
    for (size_t i = 0; i < ARRAY_SIZE(throwers); i++)
        if (stack_has(thread, throwers[i]))
            return true;
    return false;
}

static void set_exception(struct summary *summary, const char *type, const char *what,
                          bool uncaught) {
    summary->exception = record_new(&cxx_exception_record);
    summary->exception->type = stored_text(type);
    summary->exception->what = stored_text(what);
    summary->exception->uncaught = uncaught;
}

static void set_from_note(struct capture *capture, const char *shared) {
    struct exception_note note;
    memcpy(&note, shared, sizeof note);
    note.type[sizeof note.type - 1] = note.what[sizeof note.what - 1] = '\0';
    auto_free char *demangled =
        cplus_demangle(note.type, DMGL_TYPES | DMGL_PARAMS | DMGL_ANSI | DMGL_GNU_V3);
    const char *type = demangled ? demangled : note.type;
    if (is_still_thrown(capture->first_thread)) {
        set_exception(capture->summary, type, note.what, true);
        if (note.what_failed)
            summary_note(capture->summary,
                         "the exception's what() crashed, or did not return in time");
    } else {
        summary_note(capture->summary, "the thread was handling the exception %s%s%s", type,
                     *note.what ? ": " : "", note.what);
    }
}

static void finish(struct capture *capture, void *state) {
    (void)state;
    const struct capture_request *request = capture->request;
    const struct evidence *evidence = capture->evidence;
    if (!evidence)
        return;
    if (evidence->exception.size >= sizeof(struct exception_note))
        set_from_note(capture, request->chunk->data + evidence->exception.offset);
    else if (backtrace_chunk_find(request->segment, evidence->sequence))
        set_exception(capture->summary, "afterlog::error", evidence->message, false);
}

const struct source exception_source = {.finish = finish, .when = AFTER_STACKS};
