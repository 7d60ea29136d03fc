/*
 * Follows torch.distributed's process groups. Its public functions stay as they are, since
 * programs inspect, pickle and compile them. The hooks are on small private functions that they
 * call, and are written in C, so no traceback shows them.
 */
#include <stdlib.h>

#include "libclient/core/adapter.h"
#include "libclient/core/membership.h"
#include "libclient/core/memory.h"
#include "libclient/cpython/begun.h"
#include "libclient/cpython/python.h"
#include "shm/base/util.h"

#define C10D_MODULE "torch.distributed.distributed_c10d"
#define STORE_DEPTH_MAX 8
#define NAME_SIZE 64
#define BACKEND_COUNT_MAX 4

/* The frame of the Python function that called the hook, if it has that name. Borrowed. */
static PyObject *caller_named(const char *name) {
    PyObject *frame = py.PyEval_GetFrame();
    auto_release PyObject *code = python_attribute(frame, "f_code");
    char found[NAME_SIZE];
    struct text text = text_over(found, sizeof found);
    python_append_attribute(&text, code, "co_name");
    return strcmp(found, name) == 0 ? frame : NULL;
}

/* A new reference. NULL if it is missing or None. */
static PyObject *local(PyObject *locals, const char *name) {
    PyObject *value = locals ? py.PyMapping_GetItemString(locals, name) : NULL;
    py.PyErr_Clear();
    if (value == py._Py_NoneStruct)
        python_release(&value);
    return value;
}

/* Takes the reference, and sets *out only to a valid number. */
static void take_number(int32_t *out, PyObject *object) {
    ssize_t number = object ? py.PyLong_AsSsize_t(object) : -1;
    py.PyErr_Clear();
    py.Py_DecRef(object);
    if (number >= 0 && number <= INT32_MAX)
        *out = (int32_t)number;
}

/* Such as tcp://node1:29500?rank=3&world_size=8, or file:///shared/meeting. */
static void read_url(struct torch_world *world, PyObject *url) {
    char buffer[1024];
    struct text text = text_over(buffer, sizeof buffer);
    python_append(&text, url);
    char *query = buffer;
    strsep(&query, "?");
    for (const char *each; (each = strsep(&query, "&"));) {
        if (starts_with(each, "rank="))
            world->rank = rank_parse(each + strlen("rank="));
        if (starts_with(each, "world_size="))
            world->size = rank_parse(each + strlen("world_size="));
    }
    const char *scheme_end = strstr(buffer, "://");
    if (!scheme_end || starts_with(buffer, "env://"))
        return;
    /* Long paths differ at their ends. */
    const char *address = scheme_end + strlen("://");
    size_t length = strlen(address);
    copy_string(world->address, sizeof world->address,
                address + length - min_size(length, sizeof world->address - 1));
}

/* That of the TCPStore or FileStore under any PrefixStores. */
static void read_store(struct torch_world *world, PyObject *store) {
    struct text address = text_over(world->address, sizeof world->address);
    auto_release PyObject *inner = NULL;
    for (size_t depth = 0; depth < STORE_DEPTH_MAX; depth++) {
        PyObject *next = python_attribute(inner ? inner : store, "underlying_store");
        if (!next)
            break;
        python_release(&inner);
        inner = next;
    }
    store = inner ? inner : store;
    python_append_attribute(&address, store, "host");
    text_append(&address, address.length ? ":" : "");
    python_append_attribute(&address, store, address.length ? "port" : "path");
}

/* False outside init_process_group(), and for a backend that only pretends to have peers. */
static bool read_world(struct torch_world *world) {
    auto_release PyObject *locals =
        python_attribute(caller_named("init_process_group"), "f_locals");
    auto_release PyObject *backend = local(locals, "backend");
    auto_release PyObject *url = local(locals, "init_method");
    auto_release PyObject *store = local(locals, "store");
    char name[NAME_SIZE];
    struct text text = text_over(name, sizeof name);
    python_append(&text, backend);
    *world = torch_world_of_variables();
    read_url(world, url);
    /* The master may name its own store otherwise than its clients do, so variables come first. */
    if (!*world->address)
        read_store(world, store);
    take_number(&world->rank, local(locals, "rank"));
    take_number(&world->size, local(locals, "world_size"));
    return locals && !strstr(name, "fake");
}

/* init_process_group() checks its timeout before it waits for any peer. */
static PyObject *on_timeout_check(PyObject *original, PyObject *arguments, PyObject *keywords) {
    PyObject *result = py.PyObject_Call(original, arguments, keywords);
    struct torch_world world;
    if (result && read_world(&world) && membership_join(&world))
        begun_on_joining();
    return result;
}

/* It gets the group that has been made, which knows its rank for certain, or None. */
static PyObject *on_default_group(PyObject *original, PyObject *arguments, PyObject *keywords) {
    PyObject *group = py.PyTuple_GetItem(arguments, 0);
    py.PyErr_Clear();
    struct torch_world world;
    if (group == py._Py_NoneStruct) {
        begun_on_leaving();
        membership_leave();
    } else if (group && read_world(&world)) {
        take_number(&world.rank, py.PyObject_CallMethod(group, "rank", NULL));
        take_number(&world.size, py.PyObject_CallMethod(group, "size", NULL));
        if (membership_join(&world))
            begun_on_joining();
        /* If no backend has been found by now, the incidents are to say so. */
        adapter_add_backend(&(struct torch_backend){0});
    }
    return py.PyObject_Call(original, arguments, keywords);
}

/* pybind11 keeps the address of a C++ object straight after the header of its Python object. */
static const void *cxx_object_of(PyObject *object) {
    ssize_t header_size = python_number(py.PyBaseObject_Type, "__basicsize__");
    const void *address = NULL;
    if (object && header_size > 0)
        memory_copy((uintptr_t)object + (size_t)header_size, &address, sizeof address);
    return address;
}

static void add_backends(PyObject *name, PyObject *group) {
    char name_buffer[NAME_SIZE];
    char label[NAME_SIZE];
    struct text name_text = text_over(name_buffer, sizeof name_buffer);
    struct text label_text = text_over(label, sizeof label);
    python_append(&name_text, name);
    python_append_attribute(&label_text, group, "group_desc");
    bool has_label = *label && strcmp(label, "undefined") != 0;
    struct torch_backend found = {
        .name = name_buffer, .label = has_label ? label : name_buffer, .size = -1, .rank = -1};
    take_number(&found.size, py.PyObject_CallMethod(group, "size", NULL));
    take_number(&found.rank, py.PyObject_CallMethod(group, "rank", NULL));
    const void *seen[BACKEND_COUNT_MAX];
    auto_release PyObject *devices =
        found.rank < 0 ? NULL : python_attribute(group, "_device_types");
    for (ssize_t i = 0, count = devices ? py.PyObject_Size(devices) : 0; i < count; i++) {
        auto_release PyObject *device = py.PyObject_CallMethod(devices, "__getitem__", "n", i);
        auto_release PyObject *backend =
            device ? py.PyObject_CallMethod(group, "_get_backend", "O", device) : NULL;
        py.PyErr_Clear();
        /* Several devices may share a backend. */
        found.object = cxx_object_of(backend);
        bool is_new = found.object && found.place < ARRAY_SIZE(seen);
        for (size_t j = 0; j < found.place; j++)
            is_new &= seen[j] != found.object;
        if (is_new) {
            adapter_add_backend(&found);
            seen[found.place++] = found.object;
        }
    }
    py.PyErr_Clear();
}

/* Every way to make a group registers it, before its first call. */
static PyObject *on_new_group(PyObject *original, PyObject *arguments, PyObject *keywords) {
    PyObject *result = py.PyObject_Call(original, arguments, keywords);
    if (result && py.PyObject_Size(arguments) == 2)
        add_backends(py.PyTuple_GetItem(arguments, 0), py.PyTuple_GetItem(arguments, 1));
    return result;
}

/* destroy_process_group() asks this before it shuts anything down, which may wait for peers. */
static PyObject *on_hooks_check(PyObject *original, PyObject *arguments, PyObject *keywords) {
    if (caller_named("destroy_process_group"))
        begun_on_leaving();
    return py.PyObject_Call(original, arguments, keywords);
}

/* Does nothing if this PyTorch has no such function. */
static void hook(PyObject *owner, struct python_method *method, bool is_of_class) {
    auto_release PyObject *original = python_attribute(owner, method->name);
    auto_release PyObject *function =
        original ? py.PyCFunction_NewEx(method, original, NULL) : NULL;
    auto_release PyObject *binding =
        function && is_of_class ? py.PyInstanceMethod_New(function) : NULL;
    PyObject *replacement = is_of_class ? binding : function;
    if (replacement)
        py.PyObject_SetAttrString(owner, method->name, replacement);
    py.PyErr_Clear();
}

#define HOOK(name, function) \
    { name, CAST_FUNCTION(python_function, function), METH_VARARGS | METH_KEYWORDS, NULL }

bool python_watch_torch(void) {
    static struct python_method timeout_check = HOOK("_check_valid_timeout", on_timeout_check);
    static struct python_method default_group = HOOK("_update_default_pg", on_default_group);
    static struct python_method hooks_check = HOOK("_has_hooks", on_hooks_check);
    static struct python_method new_group = HOOK("_register_process_group", on_new_group);
    /* The module may be half imported. It defines this function after those that we need. */
    PyObject *module = python_module(C10D_MODULE);
    auto_release PyObject *destroy = python_attribute(module, "destroy_process_group");
    auto_release PyObject *update = python_attribute(module, default_group.name);
    auto_release PyObject *class = python_attribute(module, "ProcessGroup");
    /* Without that function a rank could be seen to join, and never to leave. */
    if (destroy && update) {
        hook(module, &timeout_check, false);
        hook(module, &default_group, false);
        hook(module, &new_group, false);
        hook(class, &hooks_check, true);
    }
    return destroy;
}
