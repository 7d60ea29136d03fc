#include "libclient/cpython/python_api.h"

#include <stdlib.h>

#include "libclient/adapters/lookup.h"
#include "libclient/core/memory.h"
#include "shm/base/util.h"

#define MINOR_MIN 8

struct python_api py;

static bool find(void *member, const char *name) {
    void *address = lookup_first(name);
    memcpy(member, &address, sizeof address);
    return address;
}

bool python_api_find(void) {
#define FIND_FUNCTION(result, name, parameters) &&find(&py.name, #name)
#define FIND_DATA(type, name) &&find(&py.name, #name)
    if (py.minor)
        return true;
    if (!(true PYTHON_FUNCTIONS(FIND_FUNCTION) PYTHON_DATA(FIND_DATA)))
        return false;
    const char *version = py.Py_GetVersion();
    unsigned long minor = strncmp(version, "3.", 2) == 0 ? strtoul(version + 2, NULL, 10) : 0;
    py.minor = minor >= MINOR_MIN ? (unsigned)minor : 0;
    return py.minor;
}

void python_release(PyObject **object) {
    py.Py_DecRef(*object);
    *object = NULL;
}

PyObject *python_attribute(PyObject *object, const char *name) {
    PyObject *value = object ? py.PyObject_GetAttrString(object, name) : NULL;
    py.PyErr_Clear();
    if (value == py._Py_NoneStruct)
        python_release(&value);
    return value;
}

PyObject *python_module(const char *name) {
    PyObject *modules = py.PySys_GetObject("modules");
    return modules ? py.PyDict_GetItemString(modules, name) : NULL;
}

PyObject *python_handled_exception(void) {
    auto_release PyObject *class = NULL;
    auto_release PyObject *traceback = NULL;
    PyObject *exception = NULL;
    py.PyErr_GetExcInfo(&class, &exception, &traceback);
    if (exception == py._Py_NoneStruct)
        python_release(&exception);
    return exception;
}

ssize_t python_number(PyObject *object, const char *name) {
    auto_release PyObject *value = python_attribute(object, name);
    ssize_t number = value ? py.PyLong_AsSsize_t(value) : -1;
    py.PyErr_Clear();
    return number;
}

bool python_is_true(PyObject *object, const char *name) {
    auto_release PyObject *value = python_attribute(object, name);
    bool is_true = value && py.PyObject_IsTrue(value) == 1;
    py.PyErr_Clear();
    return is_true;
}

void python_append(struct text *text, PyObject *object) {
    auto_release PyObject *str = object ? py.PyObject_Str(object) : NULL;
    /* The first keeps a file name's bytes. The second takes any str. */
    static const char *const handlers[] = {"surrogateescape", "backslashreplace"};
    auto_release PyObject *bytes = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(handlers); i++) {
        if (str && !bytes)
            bytes = py.PyUnicode_AsEncodedString(str, "utf-8", handlers[i]);
        py.PyErr_Clear();
    }
    if (bytes)
        text_append(text, py.PyBytes_AsString(bytes));
}

void python_append_attribute(struct text *text, PyObject *object, const char *name) {
    auto_release PyObject *value = python_attribute(object, name);
    python_append(text, value);
}

static bool is_method_named(uint64_t address, const char *name, int flags) {
    struct python_method method;
    char found[32];
    size_t size = strlen(name) + 1;
    return memory_copy(address, &method, sizeof method) == sizeof method && method.flags == flags &&
           size <= sizeof found && memory_copy((uintptr_t)method.name, found, size) == size &&
           memcmp(found, name, size) == 0;
}

bool python_replace(PyObject *owner, const char *name, int flags, python_function *replacement,
                    python_function **original) {
    auto_release PyObject *callable = python_attribute(owner, name);
    uint64_t members[8];
    size_t count = memory_copy((uintptr_t)callable, members, sizeof members) / sizeof *members;
    for (size_t i = 0; i < count; i++) {
        if (!is_method_named(members[i], name, flags))
            continue;
        struct python_method *method = (struct python_method *)members[i];
        if (method->function != replacement) {
            *original = method->function;
            /* Without a GIL, another thread may call it at once, and then needs `*original`. */
            store_release(&method->function, replacement);
        }
        return true;
    }
    return false;
}
