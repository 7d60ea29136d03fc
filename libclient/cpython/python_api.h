/* The part of CPython's public API that we use, found by name, so that one build fits any version.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "shm/base/text.h"

typedef struct python_object PyObject;
typedef PyObject *python_function(PyObject *self, PyObject *argument);

/* PyMethodDef and its flags, which are in the stable ABI. */
struct python_method {
    const char *name;
    python_function *function;
    int flags;
    const char *doc;
};
enum {
    METH_VARARGS = 1,
    METH_KEYWORDS = 2,
    METH_NOARGS = 4,
    METH_O = 8,
    METH_FASTCALL = 0x80
};

/* Python stores a function of any calling convention as a python_function. */
#define CAST_FUNCTION(type, function) ((type *)(void (*)(void))(function))

/* struct _inittab */
struct python_builtin {
    const char *name;
    PyObject *(*init)(void);
};

#define PYTHON_FUNCTIONS(X)                                                           \
    X(const char *, Py_GetVersion, (void))                                            \
    X(int, Py_IsInitialized, (void))                                                  \
    X(void, Py_DecRef, (PyObject *))                                                  \
    X(PyObject *, Py_BuildValue, (const char *, ...))                                 \
    X(PyObject *, Py_CompileString, (const char *, const char *, int))                \
    X(int, PyArg_ParseTuple, (PyObject *, const char *, ...))                         \
    X(char *, PyBytes_AsString, (PyObject *))                                         \
    X(PyObject *, PyCFunction_NewEx, (struct python_method *, void *, void *))        \
    X(void, PyDict_Clear, (PyObject *))                                               \
    X(PyObject *, PyDict_GetItemString, (PyObject *, const char *))                   \
    X(void, PyErr_Clear, (void))                                                      \
    X(void, PyErr_GetExcInfo, (PyObject **, PyObject **, PyObject **))                \
    X(int, PyErr_GivenExceptionMatches, (PyObject *, PyObject *))                     \
    X(PyObject *, PyEval_EvalCode, (PyObject *, PyObject *, PyObject *))              \
    X(PyObject *, PyEval_GetBuiltins, (void))                                         \
    X(PyObject *, PyEval_GetFrame, (void))                                            \
    X(void *, PyInterpreterState_Main, (void))                                        \
    X(ssize_t, PyLong_AsSsize_t, (PyObject *))                                        \
    X(PyObject *, PyObject_GetAttrString, (PyObject *, const char *))                 \
    X(int, PyObject_IsTrue, (PyObject *))                                             \
    X(ssize_t, PyObject_Size, (PyObject *))                                           \
    X(PyObject *, PyObject_Str, (PyObject *))                                         \
    X(PyObject *, PyObject_Type, (PyObject *))                                        \
    X(int, PySys_AddAuditHook, (int (*)(const char *, PyObject *, void *), void *))   \
    X(PyObject *, PySys_GetObject, (const char *))                                    \
    X(void, PyThreadState_Clear, (void *))                                            \
    X(void, PyThreadState_Delete, (void *))                                           \
    X(void *, PyThreadState_Get, (void))                                              \
    X(void *, PyThreadState_New, (void *))                                            \
    X(PyObject *, PyTuple_GetItem, (PyObject *, ssize_t))                             \
    X(const char *, PyUnicode_AsUTF8AndSize, (PyObject *, ssize_t *))                 \
    X(PyObject *, PyWeakref_NewRef, (PyObject *, PyObject *))                         \
    X(PyObject *, PyObject_Call, (PyObject *, PyObject *, PyObject *))                \
    X(PyObject *, PyObject_CallMethod, (PyObject *, const char *, const char *, ...)) \
    X(int, PyObject_SetAttrString, (PyObject *, const char *, PyObject *))            \
    X(PyObject *, PyInstanceMethod_New, (PyObject *))                                 \
    X(PyObject *, PyMapping_GetItemString, (PyObject *, const char *))                \
    X(PyObject *, PyErr_Occurred, (void))                                             \
    X(PyObject *, PyBytes_FromObject, (PyObject *))                                   \
    X(PyObject *, PyUnicode_AsEncodedString, (PyObject *, const char *, const char *))

#define PYTHON_DATA(X)                            \
    X(struct python_builtin **, PyImport_Inittab) \
    X(PyObject *, _Py_NoneStruct)                 \
    X(PyObject *, PyBaseObject_Type)              \
    X(PyObject *, PyCode_Type)                    \
    X(PyObject *, PyCoro_Type)                    \
    X(PyObject *, PyAsyncGen_Type)                \
    X(PyObject *, PyTraceBack_Type)               \
    X(PyObject **, PyExc_BaseException)           \
    X(PyObject **, PyExc_Exception)               \
    X(PyObject **, PyExc_BrokenPipeError)         \
    X(PyObject **, PyExc_KeyboardInterrupt)       \
    X(PyObject **, PyExc_SyntaxError)             \
    X(PyObject **, PyExc_SystemExit)

/* NOLINTBEGIN(bugprone-macro-parentheses): these are declarations */
#define PYTHON_FUNCTION_MEMBER(result, name, parameters) result(*name) parameters;
#define PYTHON_DATA_MEMBER(type, name) type name;
/* NOLINTEND(bugprone-macro-parentheses) */

extern struct python_api {
    PYTHON_FUNCTIONS(PYTHON_FUNCTION_MEMBER)
    PYTHON_DATA(PYTHON_DATA_MEMBER)
    unsigned minor;
} py;

/* False if the process has no CPython 3.8 or later. */
bool python_api_find(void);

/* The rest need the GIL, take NULL for an object, and leave no exception set. */

void python_release(PyObject **object);
#define auto_release __attribute__((cleanup(python_release)))

/* A new reference. NULL if it is missing or None. */
PyObject *python_attribute(PyObject *object, const char *name);
/* From sys.modules, so it imports nothing. A borrowed reference, or NULL. */
PyObject *python_module(const char *name);
/* The one that this thread's `except`, `finally` or `with` is handling. A new reference, or NULL.
 */
PyObject *python_handled_exception(void);
/* -1 if it is missing. */
ssize_t python_number(PyObject *object, const char *name);
bool python_is_true(PyObject *object, const char *name);
/* Appends str(object), or that of its attribute. */
void python_append(struct text *text, PyObject *object);
void python_append_attribute(struct text *text, PyObject *object, const char *name);

/*
 * Puts `replacement` behind a function or method that is written in C, which no Python code can
 * tell. Leaves it alone unless it is called as `flags` says. `*original` is set first.
 */
bool python_replace(PyObject *owner, const char *name, int flags, python_function *replacement,
                    python_function **original);
