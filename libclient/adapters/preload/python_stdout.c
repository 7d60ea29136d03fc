#include "libclient/adapters/preload/python_stdout.h"

#include "libclient/adapters/lookup.h"
#include "libclient/adapters/preload/output.h"
#include "libclient/adapters/preload/streams.h"
#include "libclient/cpython/python_api.h"

#define PIECE_LENGTH 65536
#define BUFFER_SIMPLE 0

/* Py_buffer, which is in the stable ABI. */
struct python_buffer {
    const char *data;
    PyObject *owner;
    ssize_t size;
    void *unused[7];
};

static struct {
    int (*get_buffer)(PyObject *object, struct python_buffer *view, int flags);
    void (*release_buffer)(struct python_buffer *view);
    ssize_t (*length)(PyObject *str);
    PyObject *(*substring)(PyObject *str, ssize_t start, ssize_t end);
} api;

/* sys.stdout, and the BufferedWriter under it. The methods are those of every such file. */
static struct layer {
    PyObject *object; /* no reference, which would keep it from being closed */
    PyObject *watcher;
    python_function *write;
    python_function *flush;
} text, bytes;

/* What reaches the descriptor through these layers has been recorded already. */
static PyObject *call_unrecorded(python_function *method, PyObject *self, PyObject *argument) {
    bool was_muted = output_fd_1_is_muted;
    output_fd_1_is_muted = true;
    PyObject *result = method(self, argument);
    output_fd_1_is_muted = was_muted;
    return result;
}

static void record_bytes(PyObject *object) {
    struct python_buffer view;
    if (object && api.get_buffer(object, &view, BUFFER_SIMPLE) == 0) {
        output_add(CHANNEL_PYTHON, view.data, (size_t)view.size);
        api.release_buffer(&view);
    }
    py.PyErr_Clear();
}

/* In pieces, and not by PyUnicode_AsUTF8(), which would leave a copy with the str for good. */
static void record_str(PyObject *str) {
    ssize_t length = api.length(str);
    for (ssize_t at = 0; at < length; at += PIECE_LENGTH) {
        auto_release PyObject *piece = api.substring(str, at, at + PIECE_LENGTH);
        auto_release PyObject *utf8 =
            piece ? py.PyUnicode_AsEncodedString(piece, NULL, "surrogateescape") : NULL;
        record_bytes(utf8);
    }
}

static PyObject *write_text(PyObject *self, PyObject *str) {
    if (self != text.object)
        return text.write(self, str);
    PyObject *result = call_unrecorded(text.write, self, str);
    if (result && descriptor_is_watched(STDOUT_FILENO))
        record_str(str);
    return result;
}

static PyObject *write_bytes(PyObject *self, PyObject *data) {
    if (self != bytes.object || output_fd_1_is_muted)
        return bytes.write(self, data);
    PyObject *result = call_unrecorded(bytes.write, self, data);
    if (result && descriptor_is_watched(STDOUT_FILENO))
        record_bytes(data);
    return result;
}

static PyObject *flush_text(PyObject *self, PyObject *unused) {
    return self == text.object ? call_unrecorded(text.flush, self, unused)
                               : text.flush(self, unused);
}

static PyObject *flush_bytes(PyObject *self, PyObject *unused) {
    return self == bytes.object ? call_unrecorded(bytes.flush, self, unused)
                                : bytes.flush(self, unused);
}

/* Another file may get its address. */
static PyObject *forget_layer(PyObject *self, PyObject *watcher) {
    (void)self;
    (watcher == text.watcher ? &text : &bytes)->object = NULL;
    return py.Py_BuildValue("");
}

static bool take_over(struct layer *layer, PyObject *object, python_function *write,
                      python_function *flush) {
    static struct python_method method = {"forget", forget_layer, METH_O, NULL};
    auto_release PyObject *callback = py.PyCFunction_NewEx(&method, NULL, NULL);
    layer->watcher = object && callback ? py.PyWeakref_NewRef(object, callback) : NULL;
    py.PyErr_Clear();
    return layer->watcher && python_replace(object, "write", METH_O, write, &layer->write) &&
           python_replace(object, "flush", METH_NOARGS, flush, &layer->flush);
}

static bool find_api(void) {
    api.get_buffer = lookup_first("PyObject_GetBuffer");
    api.release_buffer = lookup_first("PyBuffer_Release");
    api.length = lookup_first("PyUnicode_GetLength");
    api.substring = lookup_first("PyUnicode_Substring");
    return api.get_buffer && api.release_buffer && api.length && api.substring;
}

void python_watch_stdout(void) {
    destination_trust_program();
    text.object = bytes.object = NULL;
    PyObject *stream = py.PySys_GetObject("__stdout__");
    auto_release PyObject *buffer = python_attribute(stream, "buffer");
    /* On a terminal, or with -u, each line reaches write() at once. */
    if (python_is_true(stream, "line_buffering") || python_is_true(stream, "write_through") ||
        !find_api() || !take_over(&text, stream, write_text, flush_text) ||
        !take_over(&bytes, buffer, write_bytes, flush_bytes))
        return;
    text.object = stream;
    bytes.object = buffer;
}
