#include "libclient/cpython/begun.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libclient/core/guard.h"
#include "libclient/core/process.h"
#include "libclient/core/segment_writer.h"
#include "libclient/core/settings.h"
#include "libclient/cpython/interpreter.h"
#include "libclient/cpython/python.h"
#include "shm/base/util.h"

#define CONTEXTS_MAX 64

static struct begun_chunk *chunk;
static pid_t chunk_owner;
/* Only compared, never followed: a reference would keep the program's frames alive. */
static const PyObject *noted_exception;
static const PyObject *watched_exit; /* the SystemExit whose end tells whether it was caught */
static bool awaits_exit;             /* that one has yet to be made */

/* NULL if there is none. A child of fork starts without one. */
static struct begun_chunk *current_note(void) {
    return chunk && chunk_owner == getpid() && chunk->state != BEGUN_NONE ? chunk : NULL;
}

static void set_state(enum begun_state state) {
    /* Covers the chunk, for a collector that stops the process or finds it dead. */
    store_release(&chunk->state, state);
}

static bool is_a(PyObject *exception, PyObject **class) {
    return exception && py.PyErr_GivenExceptionMatches(exception, *class);
}

/* True if it is the noted exception, or was raised while that one was handled. */
static bool follows_from_note(PyObject *exception) {
    for (size_t i = 0; exception && i < CONTEXTS_MAX; i++) {
        if (exception == noted_exception)
            return true;
        /* The exception keeps its context alive. */
        auto_release PyObject *context = python_attribute(exception, "__context__");
        exception = context;
    }
    return false;
}

/* True if the noted failure is still going on, so that what happens now only follows from it. */
static bool is_under_way(PyObject *handled) {
    const struct begun_chunk *note = current_note();
    return note && note->exit_code != 0 &&
           (note->state == BEGUN_ENDING || follows_from_note(handled) ||
            (note->state == BEGUN_LEFT &&
             clock_ns(CLOCK_REALTIME) - note->realtime_ns < BEGUN_WINDOW_NS));
}

/* Without its state and its frames. NULL if memory is short. */
static struct begun_chunk *draft_new(int exit_code, PyObject *exception) {
    struct begun_chunk *draft = malloc(sizeof *draft);
    if (draft) {
        memset(draft, 0, offsetof(struct begun_chunk, frames));
        draft->exit_code = exit_code;
        draft->realtime_ns = clock_ns(CLOCK_REALTIME);
        draft->tid = (int32_t)syscall(SYS_gettid);
        draft->thread_state_address = (uintptr_t)py.PyThreadState_Get();
        draft->exception_address = (uintptr_t)exception;
    }
    return draft;
}

static bool publish(const struct begun_chunk *draft, enum begun_state state) {
    struct guard guard;
    if (!process_segment() || !guard_lock(&guard))
        return false;
    if (!chunk || chunk_owner != getpid())
        chunk = segment_add_chunk(CHUNK_BEGUN, sizeof *chunk, NULL);
    chunk_owner = getpid();
    if (chunk) {
        size_t from = offsetof(struct begun_chunk, exit_code);
        set_state(BEGUN_NONE);
        fence_release();
        memcpy((char *)chunk + from, (const char *)draft + from,
               offsetof(struct begun_chunk, frames) + draft->frames_size - from);
        set_state(state);
        noted_exception = (const PyObject *)draft->exception_address;
        watched_exit = NULL;
    }
    guard_unlock(&guard);
    return chunk;
}

/* Its names are empty if no Python code is running. */
static struct site innermost_frame(const char *frames, size_t size) {
    uint32_t kind;
    struct site place;
    for (size_t at = 0, step; (step = site_entry_read(frames + at, size - at, &kind, &place));
         at += step)
        if (kind == PYTHON_RUNNING)
            return place;
    return (struct site){.file = "", .function = ""};
}

/* multiprocessing ends each child by an exit of its own, which says nothing new. */
static bool is_from_multiprocessing(const struct begun_chunk *draft) {
    const char *file = innermost_frame(draft->frames, draft->frames_size).file;
    return strstr(file, "/multiprocessing/") || strstr(file, "/multiprocess/");
}

/* Only a rank that its peers may still need can fail by an exit with code 0. */
static bool is_needed_by_peers(void) {
    const struct segment_header *header = segment_header();
    uint32_t flags = header ? load_relaxed(&header->flags) : SEGMENT_FLAG_LEFT;
    return may_have_peers(&settings.place.launch, settings.place.rank) &&
           !(flags & (SEGMENT_FLAG_LEFT | SEGMENT_FLAG_FORKED));
}

/* Sets *is_text if Python will print the status, and exit with 1. */
static int exit_code_of(PyObject *status, bool *is_text) {
    ssize_t number = status ? py.PyLong_AsSsize_t(status) : 0;
    *is_text = py.PyErr_Occurred();
    py.PyErr_Clear();
    return *is_text ? 1 : (int)(number & 0xff);
}

/* The program's own text may hide the timeout that makes its rank a victim. */
static void append_handled(char message[PYTHON_HEADLINE_SIZE], PyObject *handled) {
    char headline[PYTHON_HEADLINE_SIZE];
    python_headline(headline, handled);
    size_t length = strlen(message);
    struct text rest = text_over(message + length, PYTHON_HEADLINE_SIZE - length);
    if (strstr(message, strstr(headline, ": ") ? strstr(headline, ": ") + 2 : headline))
        return;
    text_append(&rest, ", while handling ");
    text_append(&rest, headline);
}

static bool note_exit(PyObject *status, PyObject *exception) {
    bool is_text;
    int code = exit_code_of(status, &is_text);
    if (!process_is_known() || (code == 0 && !is_needed_by_peers()))
        return false;
    auto_release PyObject *handled = python_handled_exception();
    if (is_under_way(handled)) {
        chunk->exit_code = code ? code : chunk->exit_code;
        chunk->exception_address = exception ? (uintptr_t)exception : chunk->exception_address;
        return code && chunk->state != BEGUN_ENDING;
    }
    struct begun_chunk *draft = draft_new(code, exception);
    if (!draft)
        return false;
    draft->frames_size = (uint32_t)interpreter_write_frames(draft->frames);
    bool is_noted = draft->frames_size && !is_from_multiprocessing(draft);
    if (is_noted && (is_text || !is_a(handled, py.PyExc_SystemExit)))
        python_headline(draft->message, is_text ? status : handled);
    if (is_noted && is_text && handled && !is_a(handled, py.PyExc_SystemExit))
        append_handled(draft->message, handled);
    is_noted = is_noted && publish(draft, BEGUN_RAISED);
    free(draft);
    return is_noted;
}

void begun_on_exit(PyObject *status, PyObject *exception, bool is_final) {
    awaits_exit = false;
    if (!note_exit(status, exception))
        return;
    awaits_exit = !exception && !is_final;
    /* An earlier SystemExit is the context of this one, and so is freed with it. */
    if (!watched_exit)
        watched_exit = exception;
    /* If nothing ever handles it, Python exits without making the exception. */
    if (is_final || (awaits_exit && python_is_program()))
        set_state(BEGUN_ENDING);
}

void begun_on_exit_handled(PyObject *exception) {
    if (awaits_exit && current_note()) {
        noted_exception = watched_exit = exception;
        chunk->exception_address = (uintptr_t)exception;
        set_state(BEGUN_RAISED);
    }
    awaits_exit = false;
}

/* Whoever drops the exception has caught it, unless that is the interpreter or a child's top. */
void begun_on_exit_freed(const PyObject *exception) {
    if (exception != watched_exit)
        return;
    noted_exception = watched_exit = NULL;
    char *frames = current_note() && chunk->state != BEGUN_ENDING && py.Py_IsInitialized()
                       ? malloc(PYTHON_FRAMES_SIZE_MAX)
                       : NULL;
    if (!frames)
        return;
    const struct site catcher = innermost_frame(frames, interpreter_write_frames(frames));
    chunk->exception_address = 0;
    if (*catcher.function)
        set_state(python_is_top_of_child(&catcher) ? BEGUN_ENDING : BEGUN_NONE);
    else if (python_is_program() && syscall(SYS_gettid) == getpid())
        set_state(BEGUN_ENDING);
    free(frames);
}

void begun_on_leaving(void) {
    auto_release PyObject *handled = python_handled_exception();
    struct begun_chunk *draft =
        is_a(handled, py.PyExc_Exception) && !is_under_way(handled) ? draft_new(-1, handled) : NULL;
    if (!draft)
        return;
    python_headline(draft->message, handled);
    draft->frames_size = (uint32_t)python_write_traceback(handled, draft->frames);
    publish(draft, BEGUN_LEFT);
    free(draft);
}

void begun_on_joining(void) {
    if (current_note())
        set_state(BEGUN_NONE);
}

void begun_on_uncaught(PyObject *exception) {
    if (current_note() && follows_from_note(exception))
        set_state(BEGUN_ENDING);
}
