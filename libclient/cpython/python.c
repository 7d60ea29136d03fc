/* Gets control once the interpreter is up, and follows its audit events. */
#include "libclient/cpython/python.h"

#include <pthread.h>

#include "libclient/core/process.h"
#include "libclient/core/thread.h"
#include "libclient/cpython/interpreter.h"
#include "libclient/log/log.h"
#include "shm/base/util.h"

#define RECORD_LINES_MAX 100

static PyObject *(*init_thread_module)(void);
static void (*on_streams_made)(void);
static bool is_attached;
static bool has_streams;
static bool has_torch;
static bool is_program;
static struct python_layout layout;
static __thread bool is_in_os_fork __attribute__((tls_model("initial-exec")));

bool python_is_program(void) {
    return is_program;
}

/* The streams are the last thing that the interpreter makes before it runs site.py. */
static void look_for_streams(void) {
    if (!py.PySys_GetObject("__stdout__"))
        return;
    has_streams = true;
    python_watch_threads();
    python_watch_sigterm();
    if (layout.version)
        python_watch_exits();
    if (on_streams_made)
        on_streams_made();
}

/* Every audit event comes here, so the common ones must leave at once. */
static int afterlog_on_python_event(const char *event, PyObject *arguments, void *unused) {
    (void)unused;
    if (*event == 'o' && strcmp(event, "object.__getattr__") == 0) {
        python_on_attribute_read(py.PyTuple_GetItem(arguments, 0));
    } else if (*event == 'o' && starts_with(event, "os.fork")) {
        is_in_os_fork = true;
    } else if (*event == 's' && strcmp(event, "sys.excepthook") == 0) {
        python_on_excepthook(py.PyTuple_GetItem(arguments, 2), py.PyTuple_GetItem(arguments, 3));
    } else if (*event == 'i' && !has_torch && strcmp(event, "import") == 0) {
        const char *name = py.PyUnicode_AsUTF8AndSize(py.PyTuple_GetItem(arguments, 0), NULL);
        has_torch = name && starts_with(name, "torch") && python_watch_torch();
    } else if (*event == 'c' && starts_with(event, "cpython.run_")) {
        is_program = true;
    } else if (*event == 'c' && strcmp(event, "cpython._PySys_ClearAuditHooks") == 0) {
        is_attached = has_streams = has_torch =
            false; /* the program may start the interpreter again */
    }
    if (!has_streams && is_attached)
        look_for_streams();
    py.PyErr_Clear();
    return 0;
}

/* A child of os.fork() goes on as Python, unlike one of subprocess, and may never print. */
static void start_in_child(void) {
    if (is_in_os_fork && process_is_known() && process_segment())
        thread_get();
    is_in_os_fork = false;
}

static void forget_fork(void) {
    is_in_os_fork = false;
}

static void attach(void) {
    if (is_attached || !process_is_known())
        return;
    if (!layout.minor)
        pthread_atfork(NULL, forget_fork, start_in_child);
    interpreter_announce(NULL);
    python_measure(&layout);
    interpreter_announce(&layout);
    py.PySys_AddAuditHook(afterlog_on_python_event, NULL);
    py.PyErr_Clear();
    is_attached = true;
}

static PyObject *attach_and_init_thread_module(void) {
    attach();
    return init_thread_module();
}

/*
 * Every interpreter imports _thread before any code of the program's. An audit hook must not be
 * added sooner: -X dev changes the allocator with which it is freed.
 */
void python_start(void (*when_streams_are_made)(void)) {
    if (!python_api_find())
        return;
    on_streams_made = when_streams_are_made;
    for (struct python_builtin *module = *py.PyImport_Inittab; module->name; module++)
        if (strcmp(module->name, "_thread") == 0) {
            init_thread_module = module->init;
            module->init = attach_and_init_thread_module;
        }
}

void python_record_lines(const struct site *site, const char *text) {
    struct site line_site = *site;
    line_site.format = "%.*s";
    for (size_t count = 1; *text; count++) {
        /* The last record takes what is left, so that one text cannot empty the ring. */
        size_t length = count < RECORD_LINES_MAX ? strcspn(text, "\n") : strlen(text);
        if (length)
            log_to_ring(&line_site, (int)min_size(length, INT32_MAX), text);
        text += length + (text[length] == '\n');
    }
}

static PyObject *afterlog_python_log(PyObject *self, PyObject *arguments) {
    (void)self;
    int level;
    const char *message;
    struct site site = {0};
    if (!py.PyArg_ParseTuple(arguments, "iyyIyy", &level, &site.component, &site.file, &site.line,
                             &site.function, &message))
        return NULL;
    site.level = (enum level)min_size((size_t)level, LEVEL_FATAL);
    python_record_lines(&site, message);
    python_raise_marker(&site, message, NULL);
    return py.Py_BuildValue("");
}

PyObject *afterlog_python_v1(void) {
    static struct python_method log = {"log", afterlog_python_log, METH_VARARGS, NULL};
    if (!python_api_find())
        return NULL;
    if (!is_attached) {
        /* Too late for the event that would tell. An embedded interpreter has no arguments. */
        PyObject *words = py.PySys_GetObject("orig_argv");
        is_program = !words || py.PyObject_IsTrue(words) == 1;
        attach();
        look_for_streams();
        has_torch = is_attached && python_watch_torch();
    }
    return py.PyCFunction_NewEx(&log, NULL, NULL);
}
