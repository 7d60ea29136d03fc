/*
 * Sees the ways in which Python code ends its process, none of which raises an audit event: a
 * SystemExit as it is made and freed, os._exit(), and the SIGTERM that may lead to either.
 */
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libclient/core/adapter.h"
#include "libclient/core/memory.h"
#include "libclient/cpython/begun.h"
#include "libclient/cpython/python.h"
#include "libclient/crash/signals.h"
#include "shm/base/util.h"

/* Words of a PyTypeObject, from tp_name. Extensions fill types by position, so these never move. */
enum {
    TYPE_DEALLOC = 3,
    TYPE_BASE = 29,
    TYPE_INIT = 34,
    TYPE_NAME_REACH = 8,       /* the object's header varies */
    SLOT_WRAPPER_FUNCTION = 4, /* d_wrapped, from the end of its header */
};

typedef int init_function(PyObject *self, PyObject *arguments, PyObject *keywords);
typedef void dealloc_function(PyObject *self);
typedef PyObject *fast_function(PyObject *self, PyObject *const *arguments, ssize_t count);
typedef PyObject *keyword_function(PyObject *self, PyObject *const *arguments, ssize_t count,
                                   PyObject *names);

static init_function *init_exit;
static dealloc_function *free_exit;
static python_function *sys_exit;
static python_function *os_exit;
static python_function *set_handler;
static void (*sigterm_handler)(int number);
/* Before Python 3.12, sys.exit() leaves the making of its exception to whoever handles it. */
static bool is_exit_unmade;

/* In any other thread a SystemExit ends only that thread. */
static bool is_main_thread(void) {
    return syscall(SYS_gettid) == getpid();
}

static int afterlog_on_system_exit(PyObject *self, PyObject *arguments, PyObject *keywords) {
    int result = init_exit(self, arguments, keywords);
    if (result < 0 || py.PyErr_Occurred() || !is_main_thread())
        return result;
    auto_release PyObject *status = python_attribute(self, "code");
    if (is_exit_unmade)
        begun_on_exit_handled(self);
    else
        begun_on_exit(status, self, false);
    is_exit_unmade = false;
    return result;
}

static void on_system_exit_freed(PyObject *self) {
    begun_on_exit_freed(self);
    free_exit(self);
}

static PyObject *afterlog_on_sys_exit(PyObject *module, PyObject *const *arguments, ssize_t count) {
    PyObject *status = count == 1 && arguments[0] != py._Py_NoneStruct ? arguments[0] : NULL;
    auto_release PyObject *handled = python_handled_exception();
    /* Python makes it at once if it has a context to give it. */
    if (count <= 1 && !handled && is_main_thread()) {
        auto_release PyObject *code = python_attribute(status, "code");
        bool is_made = status && py.PyErr_GivenExceptionMatches(status, *py.PyExc_SystemExit);
        begun_on_exit(is_made ? code : status, is_made ? status : NULL, false);
        is_exit_unmade = !is_made;
    }
    return CAST_FUNCTION(fast_function, sys_exit)(module, arguments, count);
}

static PyObject *afterlog_on_os_exit(PyObject *module, PyObject *const *arguments, ssize_t count,
                                     PyObject *names) {
    ssize_t status = count == 1 && !names ? py.PyLong_AsSsize_t(arguments[0]) : INT64_MAX;
    bool is_valid = !py.PyErr_Occurred() && status == (int)status;
    py.PyErr_Clear();
    if (is_valid)
        begun_on_exit(arguments[0], NULL, true);
    return CAST_FUNCTION(keyword_function, os_exit)(module, arguments, count, names);
}

/* The words from its tp_name on, or NULL if the type does not look as it should. */
static uintptr_t *members_of_system_exit(void) {
    static const char name[] = "SystemExit";
    uintptr_t *words = (uintptr_t *)*py.PyExc_SystemExit;
    for (size_t i = 0; i < TYPE_NAME_REACH; i++) {
        char found[sizeof name];
        if (words[i + TYPE_BASE] == (uintptr_t)*py.PyExc_BaseException &&
            memory_copy(words[i], found, sizeof found) == sizeof found &&
            memcmp(found, name, sizeof name) == 0)
            return words + i;
    }
    return NULL;
}

/* A subclass takes its __init__ from the slot wrapper, whose last word is the function. */
static bool watch_system_exit(void) {
    uintptr_t *members = members_of_system_exit();
    auto_release PyObject *wrapper = python_attribute(*py.PyExc_SystemExit, "__init__");
    if (!members || !wrapper)
        return false;
    if (members[TYPE_INIT] == (uintptr_t)afterlog_on_system_exit)
        return true;
    init_exit = (init_function *)members[TYPE_INIT];
    free_exit = (dealloc_function *)members[TYPE_DEALLOC];
    store_release(&members[TYPE_DEALLOC], (uintptr_t)on_system_exit_freed);
    store_release(&members[TYPE_INIT], (uintptr_t)afterlog_on_system_exit);
    /* Its header is that of a type without the size. */
    size_t header_words = (size_t)(members - (uintptr_t *)*py.PyExc_SystemExit) - 1;
    uintptr_t *wrapped = (uintptr_t *)wrapper + header_words + SLOT_WRAPPER_FUNCTION;
    if (*wrapped == (uintptr_t)init_exit)
        store_release(wrapped, (uintptr_t)afterlog_on_system_exit);
    return true;
}

void python_watch_exits(void) {
    if (watch_system_exit() && py.minor < 12)
        python_replace(python_module("sys"), "exit", METH_FASTCALL,
                       CAST_FUNCTION(python_function, afterlog_on_sys_exit), &sys_exit);
    python_replace(python_module("posix"), "_exit", METH_FASTCALL | METH_KEYWORDS,
                   CAST_FUNCTION(python_function, afterlog_on_os_exit), &os_exit);
}

static void note_sigterm(int number) {
    signals_note_sigterm();
    load_relaxed (&sigterm_handler)(number);
}

/* Python runs the program's handler later, from its loop, so only its own in C sees the signal. */
static PyObject *set_handler_and_watch(PyObject *module, PyObject *const *arguments,
                                       ssize_t count) {
    PyObject *result = CAST_FUNCTION(fast_function, set_handler)(module, arguments, count);
    if (!result)
        return NULL;
    bool is_sigterm = py.PyLong_AsSsize_t(arguments[0]) == SIGTERM;
    py.PyErr_Clear();
    struct sigaction action;
    if (is_sigterm && adapter_sigaction(SIGTERM, NULL, &action) == 0 &&
        !(action.sa_flags & SA_SIGINFO) && action.sa_handler != SIG_DFL &&
        action.sa_handler != SIG_IGN && action.sa_handler != note_sigterm) {
        store_relaxed(&sigterm_handler, action.sa_handler);
        action.sa_handler = note_sigterm;
        adapter_sigaction(SIGTERM, &action, NULL);
    }
    return result;
}

void python_watch_sigterm(void) {
    python_replace(python_module("_signal"), "signal", METH_FASTCALL,
                   CAST_FUNCTION(python_function, set_handler_and_watch), &set_handler);
}
