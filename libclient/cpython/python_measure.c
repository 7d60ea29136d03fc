/*
 * Finds where this interpreter keeps its stacks. The public API makes objects whose contents are
 * known, and we look for those contents in them. The result must then read a known stack right.
 */
#include <pthread.h>
#include <stdlib.h>

#include "libclient/core/memory.h"
#include "libclient/cpython/interpreter.h"
#include "libclient/cpython/python.h"
#include "shm/base/util.h"

#define PY_FILE_INPUT 257
#define INTERPRETER_REACH (32 << 10)
#define OBJECT_REACH 256
#define FRAME_REACH 128
#define LINK_REACH 64

#define PROBE_FILE "<afterlog \u00b5>"
#define FORTY_LINES \
    "\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n"
/* Nested, so that a name differs from the qualified one. The gaps need long steps between lines. */
static const char probe_source[] = FORTY_LINES "def outer():\n" FORTY_LINES " def inner():\n"
                                               "  a = 1; b = a; c = b\n" FORTY_LINES "  probe()\n"
                                               " inner()\n"
                                               "outer()\n"
                                               "def waits(): yield from 'a'\n";

enum {
    INNER,
    OUTER,
    MODULE,
    DEPTH
};

struct known_frame {
    PyObject *code;
    ssize_t offset; /* of its instruction */
    ssize_t line;
    uint64_t address;
};

static struct python_layout *layout;

static uint64_t peek(uint64_t address) {
    uint64_t value = 0;
    if (address >= SEGMENT_ALIGNMENT)
        memory_copy(address, &value, sizeof value);
    return value;
}

/* Sets `*offset` to the first multiple of `step` at which the object holds these bytes. */
static bool find_bytes(int32_t *offset, const void *object, size_t reach, const void *bytes,
                       size_t size, size_t step) {
    struct memory_window window = {0};
    char found[16];
    for (size_t at = 0; at < reach && memory_read(&window, (uintptr_t)object + at, found, size);
         at += step)
        if (memcmp(found, bytes, size) == 0) {
            *offset = (int32_t)at;
            return true;
        }
    return false;
}

static bool find_word(int32_t *offset, const void *object, uint64_t word) {
    return word && find_bytes(offset, object, OBJECT_REACH, &word, sizeof word, sizeof word);
}

static bool find_attribute(int32_t *offset, PyObject *object, const char *name) {
    auto_release PyObject *value = python_attribute(object, name);
    return find_word(offset, object, (uintptr_t)value);
}

/* A new thread state is the head of the list, and nothing else points to it. */
static bool measure_threads(void) {
    void *interpreter = py.PyInterpreterState_Main();
    void *older = py.PyThreadState_New(interpreter);
    void *newer = older ? py.PyThreadState_New(interpreter) : NULL;
    int32_t head = 0;
    bool found = newer &&
                 find_bytes(&head, interpreter, INTERPRETER_REACH, &newer, sizeof newer, 8) &&
                 find_word(&layout->thread_next, newer, (uintptr_t)older) &&
                 find_word(&layout->thread_pthread, py.PyThreadState_Get(), pthread_self());
    layout->first_thread_address = (uintptr_t)interpreter + head;
    layout->pthread_offset = (int64_t)(pthread_self() - machine_thread_pointer());
    void *made[] = {newer, older};
    for (size_t i = 0; i < ARRAY_SIZE(made); i++)
        if (made[i]) {
            py.PyThreadState_Clear(made[i]);
            py.PyThreadState_Delete(made[i]);
        }
    return found;
}

static bool measure_str_forms(PyObject *const *samples) {
    for (int32_t at = 0; at < layout->str_data[PYTHON_ASCII]; at++) {
        bool distinct = true;
        layout->str_form_mask = 0;
        for (size_t i = 0; i < PYTHON_STR_FORMS; i++) {
            layout->str_forms[i] = ((const uint8_t *)samples[i])[at];
            distinct &= !memchr(layout->str_forms, layout->str_forms[i], i);
            layout->str_form_mask |= layout->str_forms[i] ^ layout->str_forms[0];
        }
        for (size_t i = 0; i < PYTHON_STR_FORMS; i++)
            layout->str_forms[i] &= layout->str_form_mask;
        layout->str_form = at;
        if (distinct)
            return true;
    }
    return false;
}

static bool measure_strs(void) {
    auto_release PyObject *tuple = py.Py_BuildValue("(ssss)", "afterlog.", "afterlog\u00b5",
                                                    "afterlog\u20ac", "afterlog\U0001f40d");
    const void *const starts[PYTHON_STR_FORMS] = {"afterlog", "afterlog", u"afte", U"af"};
    PyObject *samples[PYTHON_STR_FORMS];
    for (size_t i = 0; i < PYTHON_STR_FORMS; i++) {
        samples[i] = tuple ? py.PyTuple_GetItem(tuple, (ssize_t)i) : NULL;
        if (!find_bytes(&layout->str_data[i], samples[i], OBJECT_REACH, starts[i], 8, 8))
            return false;
    }
    return find_word(&layout->str_length, samples[0], strlen("afterlog.")) &&
           measure_str_forms(samples);
}

static bool measure_code(PyObject *code) {
    auto_release PyObject *lines =
        python_attribute(code, py.minor >= 10 ? "co_linetable" : "co_lnotab");
    auto_release PyObject *sample = py.Py_BuildValue("y", "of an unlikely size");
    int32_t first_line = (int32_t)python_number(code, "co_firstlineno");
    layout->code_type_address = (uintptr_t)py.PyCode_Type;
    return find_word(&layout->object_type, code, layout->code_type_address) &&
           find_attribute(&layout->code_file, code, "co_filename") &&
           find_attribute(&layout->code_name, code, "co_name") &&
           find_bytes(&layout->code_first_line, code, OBJECT_REACH, &first_line, 4, 4) &&
           find_word(&layout->code_lines, code, (uintptr_t)lines) && sample &&
           find_word(&layout->bytes_size, sample, (uint64_t)py.PyObject_Size(sample)) &&
           find_bytes(&layout->bytes_data, sample, OBJECT_REACH, "of an un", 8, 1);
}

static bool runs(uint64_t frame, const struct known_frame *known) {
    return (peek(frame + layout->frame_code) & ~PYTHON_TAG_MASK) == (uintptr_t)known->code;
}

/* True if `candidate` is the innermost frame, which has its code and leads to its callers. */
static bool measure_chain(uint64_t candidate, struct known_frame *known) {
    uint64_t words[LINK_REACH / 8];
    if (candidate < SEGMENT_ALIGNMENT || memory_copy(candidate, words, LINK_REACH) != LINK_REACH)
        return false;
    size_t code = 0;
    while (code < ARRAY_SIZE(words) &&
           (words[code] & ~PYTHON_TAG_MASK) != (uintptr_t)known[INNER].code)
        code++;
    layout->frame_code = (int32_t)code * 8;
    for (size_t link = 0; code < ARRAY_SIZE(words) && link < ARRAY_SIZE(words); link++) {
        layout->frame_previous = (int32_t)link * 8;
        known[INNER].address = candidate;
        known[OUTER].address = words[link];
        known[MODULE].address = peek(words[link] + layout->frame_previous);
        if (runs(known[OUTER].address, &known[OUTER]) &&
            runs(known[MODULE].address, &known[MODULE]))
            return true;
    }
    return false;
}

static bool measure_current_frame(struct known_frame *known) {
    const uint64_t *state = py.PyThreadState_Get();
    for (layout->holder_frame = -8; layout->holder_frame <= 8; layout->holder_frame += 8)
        for (layout->thread_frame = 0; layout->thread_frame < FRAME_REACH;
             layout->thread_frame += 8) {
            uint64_t member = state[layout->thread_frame / 8];
            if (measure_chain(
                    layout->holder_frame < 0 ? member : peek(member + layout->holder_frame), known))
                return true;
        }
    return false;
}

/* How far the member at `at` is from the instruction that the API names. */
static int64_t instruction_excess(const struct known_frame *known, int32_t at) {
    uint64_t member = peek(known->address + at);
    if (py.minor >= 11)
        return (int64_t)(member - (uintptr_t)known->code - known->offset);
    return (int64_t)(int32_t)member * (py.minor == 10 ? 2 : 1) - known->offset;
}

static bool measure_instruction(const struct known_frame *known) {
    for (int32_t at = 0; at < FRAME_REACH; at += 4) {
        int64_t excess = instruction_excess(&known[INNER], at);
        bool fits = py.minor >= 11 ? excess > 0 && excess < 2 * OBJECT_REACH : excess == 0;
        if (fits && excess == instruction_excess(&known[OUTER], at)) {
            layout->frame_instruction = at;
            layout->code_instructions = excess ? (int32_t)excess : -1;
            return true;
        }
    }
    return false;
}

/* Of the three frames, C called only the module's. Before 3.11 it called every one. */
static bool measure_calls_from_c(const struct known_frame *known) {
    layout->frame_called_by_c = -1;
    if (py.minor >= 12) {
        uint64_t shim = peek(known[MODULE].address + layout->frame_previous);
        layout->shim_address = peek(shim + layout->frame_code) & ~PYTHON_TAG_MASK;
        return layout->shim_address;
    }
    for (int32_t at = layout->frame_instruction + 8; py.minor == 11 && at < FRAME_REACH; at++)
        if ((uint8_t)peek(known[MODULE].address + at) == 1 &&
            (uint8_t)(peek(known[OUTER].address + at) | peek(known[INNER].address + at)) == 0) {
            layout->frame_called_by_c = at;
            return true;
        }
    return py.minor < 11;
}

static bool reads_known_stack(const struct known_frame *known) {
    static const char *const names[DEPTH] = {"inner", "outer", "<module>"};
    char *frames = malloc(PYTHON_FRAMES_SIZE_MAX);
    size_t size = frames ? interpreter_write_frames_by(layout, frames) : 0;
    size_t right = 0;
    uint32_t kind;
    struct site place;
    for (size_t at = 0, step; right < DEPTH && at < size &&
                              (step = site_entry_read(frames + at, size - at, &kind, &place));
         at += step) {
        if (kind != PYTHON_RUNNING)
            continue;
        if (place.line != known[right].line || strcmp(place.function, names[right]) != 0 ||
            strcmp(place.file, PROBE_FILE) != 0)
            break;
        right++;
    }
    free(frames);
    return right == DEPTH;
}

static PyObject *probe(PyObject *self, PyObject *unused) {
    (void)self;
    (void)unused;
    struct known_frame known[DEPTH];
    PyObject *frame = py.PyEval_GetFrame();
    for (size_t i = 0; i < DEPTH; i++) {
        /* The stack keeps both alive. */
        auto_release PyObject *code = python_attribute(frame, "f_code");
        auto_release PyObject *caller = python_attribute(frame, "f_back");
        known[i] = (struct known_frame){code, python_number(frame, "f_lasti"),
                                        python_number(frame, "f_lineno"), 0};
        frame = caller;
    }
    if (measure_threads() && measure_strs() && measure_code(known[INNER].code) &&
        measure_current_frame(known) && measure_instruction(known) && measure_calls_from_c(known) &&
        reads_known_stack(known))
        layout->version = PYTHON_LAYOUT_VERSION;
    py.PyErr_Clear();
    return py.Py_BuildValue("");
}

static void call_method(PyObject *object, const char *name) {
    py.Py_DecRef(py.PyObject_CallMethod(object, name, NULL));
}

static bool measure_coroutine_frame(PyObject *generator) {
    auto_release PyObject *code = python_attribute(generator, "gi_code");
    if (py.minor < 11)
        return find_attribute(&layout->coroutine_frame, generator, "gi_frame");
    int32_t found = 0;
    for (size_t at = 0; at < OBJECT_REACH && !found; at += 8)
        found =
            runs((uintptr_t)generator + at, &(struct known_frame){.code = code}) ? (int32_t)at : 0;
    return (layout->coroutine_frame = found);
}

/* The byte that differs before, during and after a wait. */
static bool measure_coroutine_state(PyObject *generator) {
    static const char *const steps[] = {"__next__", "close", NULL};
    uint8_t heads[ARRAY_SIZE(steps)][OBJECT_REACH];
    for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
        memcpy(heads[i], generator, (size_t)layout->coroutine_frame);
        if (steps[i])
            call_method(generator, steps[i]);
    }
    for (int32_t at = layout->object_type; at < layout->coroutine_frame; at++)
        if (heads[0][at] != heads[1][at] && heads[1][at] != heads[2][at] &&
            heads[0][at] != heads[2][at]) {
            layout->coroutine_state = at;
            layout->suspended_state = heads[1][at];
            return true;
        }
    return py.minor < 11;
}

/* A generator is laid out as a coroutine is, and needs no event loop. */
static void measure_coroutines(PyObject *function) {
    auto_release PyObject *generator = py.PyObject_CallMethod(function, "__call__", NULL);
    /* The newest object links to the head of its list. Without the GIL there are no lists. */
    uint64_t link = (uintptr_t)generator - PYTHON_LINK_SIZE;
    uint64_t list = generator ? peek(link) & ~PYTHON_TAG_MASK : 0;
    layout->coroutine_type_addresses[0] = (uintptr_t)py.PyCoro_Type;
    layout->coroutine_type_addresses[1] = (uintptr_t)py.PyAsyncGen_Type;
    if (list && (peek(list + sizeof link) & ~PYTHON_TAG_MASK) == link &&
        measure_coroutine_frame(generator) && measure_coroutine_state(generator))
        layout->youngest_list_address = list;
}

void python_measure(struct python_layout *out) {
    static struct python_method method = {"probe", probe, METH_NOARGS, NULL};
    layout = out;
    *layout = (struct python_layout){.minor = py.minor};
    auto_release PyObject *code = py.Py_CompileString(probe_source, PROBE_FILE, PY_FILE_INPUT);
    auto_release PyObject *globals =
        code ? py.Py_BuildValue("{sNsO}", "probe", py.PyCFunction_NewEx(&method, NULL, NULL),
                                "__builtins__", py.PyEval_GetBuiltins())
             : NULL;
    if (globals) {
        py.Py_DecRef(py.PyEval_EvalCode(code, globals, globals));
        if (layout->version)
            measure_coroutines(py.PyDict_GetItemString(globals, "waits"));
        py.PyDict_Clear(globals);
    }
    py.PyErr_Clear();
}
