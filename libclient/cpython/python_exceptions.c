/* Makes incidents of the exceptions that nothing caught. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libclient/core/guard.h"
#include "libclient/core/process.h"
#include "libclient/core/settings.h"
#include "libclient/cpython/begun.h"
#include "libclient/cpython/python.h"
#include "libclient/log/marker.h"
#include "shm/base/util.h"

#define COMPONENT "python"
#define RELATED_MAX 16
#define RECORDED_FRAMES 24
#define DESCRIPTION_SIZE (16 << 10)

struct place {
    struct site site;
    char file[512];
    char function[128];
};

/* Too large for the stack of a thread that may have just run out of it. */
struct report {
    struct python_frames frames;
    struct place place;
    PyObject *seen[RELATED_MAX];
    size_t seen_count;
    char description[DESCRIPTION_SIZE];
    char frame_bytes[PYTHON_FRAMES_SIZE_MAX];
};

static python_function *thread_excepthook;

static bool is_a(PyObject *exception, PyObject **class) {
    return py.PyErr_GivenExceptionMatches(exception, *class);
}

/* The exceptions left out are how programs are meant to end, or how their users end them. */
static bool is_failure(PyObject *exception) {
    return exception && exception != py._Py_NoneStruct && !is_a(exception, py.PyExc_SystemExit) &&
           !is_a(exception, py.PyExc_KeyboardInterrupt) &&
           !is_a(exception, py.PyExc_BrokenPipeError);
}

static void set_place(struct place *place, PyObject *file, PyObject *function, ssize_t line) {
    struct text text = text_over(place->file, sizeof place->file);
    python_append(&text, file);
    text = text_over(place->function, sizeof place->function);
    python_append(&text, function);
    place->site = (struct site){
        "%s", place->file, place->function, COMPONENT, line > 0 ? (uint32_t)line : 0, LEVEL_ERROR};
}

static void place_of_entry(struct place *place, PyObject *traceback) {
    auto_release PyObject *frame = python_attribute(traceback, "tb_frame");
    auto_release PyObject *code = python_attribute(frame, "f_code");
    auto_release PyObject *file = python_attribute(code, "co_filename");
    auto_release PyObject *function = python_attribute(code, "co_name");
    set_place(place, file, function, python_number(traceback, "tb_lineno"));
}

/* Outermost first. The caller frees the list; the first entry keeps the others alive. */
static PyObject **list_entries(PyObject *traceback, size_t *count) {
    PyObject **entries = NULL;
    *count = 0;
    for (size_t room = 0; traceback && traceback != py._Py_NoneStruct;) {
        PyObject **grown =
            *count < room ? entries : reallocarray(entries, room = 2 * room + 64, sizeof(void *));
        if (!grown)
            break;
        entries = grown;
        entries[(*count)++] = traceback;
        auto_release PyObject *next = python_attribute(traceback, "tb_next");
        traceback = next;
    }
    return entries;
}

/* Leaves the innermost place in the report. */
static void write_frames(struct report *report, PyObject *exception, PyObject *traceback) {
    size_t count;
    PyObject **entries = list_entries(traceback, &count);
    report->frames = (struct python_frames){.out = report->frame_bytes, .left = count};
    auto_release PyObject *file =
        is_a(exception, py.PyExc_SyntaxError) ? python_attribute(exception, "filename") : NULL;
    if (file) {
        auto_release PyObject *name = py.Py_BuildValue("s", "<module>");
        set_place(&report->place, file, name, python_number(exception, "lineno"));
        python_frames_add(&report->frames, PYTHON_UNWOUND, &report->place.site);
    }
    for (size_t i = count; i-- > 0;)
        if (python_frames_want_next(&report->frames)) {
            struct place caller;
            struct place *place = report->frames.size ? &caller : &report->place;
            place_of_entry(place, entries[i]);
            python_frames_add(&report->frames, PYTHON_UNWOUND, &place->site);
        }
    free(entries);
}

/* As the last line of a traceback has it. */
static void describe(struct text *text, PyObject *exception) {
    auto_release PyObject *class = py.PyObject_Type(exception);
    char module[128];
    struct text module_text = text_over(module, sizeof module);
    python_append_attribute(&module_text, class, "__module__");
    if (*module && strcmp(module, "builtins") != 0 && strcmp(module, "__main__") != 0) {
        text_append(text, module);
        text_append(text, ".");
    }
    python_append_attribute(text, class, "__qualname__");
    size_t bare_length = text->length;
    text_append(text, ": ");
    python_append(text, exception);
    if (text->length <= bare_length + strlen(": "))
        text->data[text->length = bare_length] = '\0';
    text_mark_cut(text);
}

/* One record, innermost first. Leaves the innermost place in the report. */
static void record_traceback(struct report *report, PyObject *exception) {
    auto_release PyObject *traceback = python_attribute(exception, "__traceback__");
    size_t count;
    PyObject **entries = list_entries(traceback, &count);
    struct text text = text_over(report->description, sizeof report->description);
    set_place(&report->place, NULL, NULL, 0);
    for (size_t i = 0; i < min_size(count, RECORDED_FRAMES); i++) {
        struct place caller;
        struct place *place = i ? &caller : &report->place;
        place_of_entry(place, entries[count - 1 - i]);
        text_append(&text, i ? " < " : "raised in ");
        text_append(&text, place->function);
        text_append(&text, " (");
        text_append(&text, path_base(place->file));
        text_append(&text, ":");
        text_append_number(&text, place->site.line, 10, 1);
        text_append(&text, ")");
    }
    free(entries);
    if (count > 1)
        python_record_lines(&report->place.site, text.data);
}

static void record_related(struct report *report, PyObject *exception);

/* NOLINTNEXTLINE(misc-no-recursion): at most RELATED_MAX deep */
static void record_one_related(struct report *report, PyObject *exception, const char *relation) {
    for (size_t i = 0; i < report->seen_count; i++)
        if (report->seen[i] == exception)
            return;
    if (!exception || report->seen_count == RELATED_MAX)
        return;
    record_related(report, exception);

    record_traceback(report, exception);
    struct text text = text_over(report->description, sizeof report->description);
    text_append(&text, relation);
    describe(&text, exception);
    python_record_lines(&report->place.site, text.data);
}

/* Records the exception's causes, oldest first, and the members of a group. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void record_related(struct report *report, PyObject *exception) {
    report->seen[report->seen_count++] = exception;
    auto_release PyObject *cause = python_attribute(exception, "__cause__");
    auto_release PyObject *context = python_attribute(exception, "__context__");
    if (cause)
        record_one_related(report, cause, "cause: ");
    /* What a rank hides may be the timeout that makes it a victim. */
    else if (!python_is_true(exception, "__suppress_context__") ||
             may_have_peers(&settings.place.launch, settings.place.rank))
        record_one_related(report, context, "while handling: ");
    auto_release PyObject *members = python_attribute(exception, "exceptions");
    for (ssize_t i = 0; members && i < RELATED_MAX; i++) {
        PyObject *member = py.PyTuple_GetItem(members, i);
        py.PyErr_Clear();
        record_one_related(report, member, "in the group: ");
    }
}

static struct text first_line(char out[PYTHON_HEADLINE_SIZE], const char *message) {
    struct text line = text_over(out, PYTHON_HEADLINE_SIZE);
    message += strspn(message, "\n");
    text_append_bytes(&line, message, strcspn(message, "\n"));
    text_mark_cut(&line);
    return line;
}

void python_raise_marker(const struct site *site, const char *message,
                         const struct python_frames *traceback) {
    char buffer[PYTHON_HEADLINE_SIZE];
    struct site named = *site;
    named.format = COMPONENT;
    if (settings_reaches(AFTERLOG_THRESHOLD_RECORD, site->level) &&
        settings_reaches(AFTERLOG_THRESHOLD_DUMP, site->level))
        marker_raise_for(&(struct trigger){.kind = EVIDENCE_ERROR,
                                           .site = &named,
                                           .message = first_line(buffer, message).data,
                                           .traceback = traceback});
}

/* Not in the slot for the end of the process, which may yet hang or crash while it shuts down. */
static void save_ending(const struct report *report, PyObject *exception) {
    char buffer[PYTHON_HEADLINE_SIZE];
    begun_on_uncaught(exception);
    struct guard guard;
    guard_begin(&guard);
    marker_request(&(struct trigger){.kind = EVIDENCE_PYTHON_EXCEPTION,
                                     .message = first_line(buffer, report->description).data,
                                     .traceback = &report->frames},
                   "uncaught exception");
    guard_end(&guard);
}

/* `prefix` is NULL if the process ends by it. */
static void report_exception(PyObject *exception, PyObject *traceback, const char *prefix) {
    struct report *report = is_failure(exception) ? calloc(1, sizeof *report) : NULL;
    if (!report)
        return;
    record_related(report, exception);
    set_place(&report->place, NULL, NULL, 0);
    write_frames(report, exception, traceback);
    struct text text = text_over(report->description, sizeof report->description);
    text_append(&text, prefix ? prefix : "");
    describe(&text, exception);
    python_record_lines(&report->place.site, text.data);
    if (prefix)
        python_raise_marker(&report->place.site, text.data, &report->frames);
    else
        save_ending(report, exception);
    free(report);
}

size_t python_write_traceback(PyObject *exception, char *out) {
    auto_release PyObject *traceback = python_attribute(exception, "__traceback__");
    struct report *report = calloc(1, sizeof *report);
    if (!report)
        return 0;
    write_frames(report, exception, traceback);
    size_t size = report->frames.size;
    memcpy(out, report->frame_bytes, size);
    free(report);
    return size;
}

void python_headline(char out[PYTHON_HEADLINE_SIZE], PyObject *object) {
    char buffer[PYTHON_HEADLINE_SIZE];
    struct text text = text_over(buffer, sizeof buffer);
    if (object && is_a(object, py.PyExc_BaseException))
        describe(&text, object);
    else
        python_append(&text, object);
    text_mark_cut(&text);
    first_line(out, buffer);
}

void python_on_excepthook(PyObject *exception, PyObject *traceback) {
    bool goes_to_prompt = python_is_true(py.PySys_GetObject("flags"), "inspect") && isatty(0);
    if (py.PySys_GetObject("ps1") || goes_to_prompt ||
        python_is_true(py.PySys_GetObject("flags"), "interactive"))
        return;
    /* C code also prints exceptions this way, and goes on. */
    bool ends = python_is_program() && !py.PyEval_GetFrame() && syscall(SYS_gettid) == getpid();
    report_exception(exception, traceback, ends ? NULL : "uncaught ");
}

bool python_is_top_of_child(const struct site *frame) {
    static const struct {
        const char *file;
        const char *function;
    } tops[] = {{"/multiprocessing/process.py", "_bootstrap"},
                {"/multiprocess/process.py", "_bootstrap"},
                {"/torch/multiprocessing/spawn.py", "_wrap"}};
    for (size_t i = 0; i < ARRAY_SIZE(tops); i++)
        if (strcmp(frame->function, tops[i].function) == 0 && strstr(frame->file, tops[i].file))
            return true;
    return false;
}

static bool is_in_bootstrap_of_child(PyObject *traceback) {
    struct place place;
    place_of_entry(&place, traceback);
    return python_is_top_of_child(&place.site);
}

/*
 * multiprocessing catches whatever ends a child and prints it, with no hook. But to print a
 * traceback is to read it, and only that exception's starts at the top of the child.
 */
void python_on_attribute_read(PyObject *object) {
    static __thread bool is_ours __attribute__((tls_model("initial-exec")));
    static pid_t reported_in;
    auto_release PyObject *type = py.PyObject_Type(object);
    if (type != py.PyTraceBack_Type || is_ours)
        return;
    auto_release PyObject *class = NULL;
    auto_release PyObject *exception = NULL;
    auto_release PyObject *traceback = NULL;
    py.PyErr_GetExcInfo(&class, &exception, &traceback);
    is_ours = true;
    if (traceback == object && is_in_bootstrap_of_child(traceback) && reported_in != getpid()) {
        reported_in = getpid();
        struct segment_header *header = process_segment();
        if (header)
            header->flags |= SEGMENT_FLAG_WORKER;
        report_exception(exception, traceback, NULL);
    }
    is_ours = false;
}

static PyObject *afterlog_on_python_thread_failure(PyObject *module, PyObject *arguments) {
    auto_release PyObject *exception = python_attribute(arguments, "exc_value");
    auto_release PyObject *traceback = python_attribute(arguments, "exc_traceback");
    auto_release PyObject *thread = python_attribute(arguments, "thread");
    char buffer[128];
    struct text prefix = text_over(buffer, sizeof buffer);
    text_append(&prefix, "uncaught in thread ");
    python_append_attribute(&prefix, thread, "name");
    text_append(&prefix, ": ");
    report_exception(exception, traceback, buffer);
    return thread_excepthook(module, arguments);
}

/* The default threading.excepthook raises no audit event. */
void python_watch_threads(void) {
    python_replace(python_module("_thread"), "_excepthook", METH_O,
                   afterlog_on_python_thread_failure, &thread_excepthook);
}
