/*
 * Records the calls of torch.distributed's backends, such as ProcessGroupGloo and ProcessGroupNCCL.
 * DDP's, FSDP's, the functional and the direct calls all reach a backend's virtual methods, so the
 * wrappers go there. They need no GIL, and neither Python nor torch.compile can see them.
 */
#include <stdio.h>

#include "libclient/adapters/lookup.h"
#include "libclient/adapters/recorder/unwinding.h"
#include "libclient/adapters/torch/methods.h"
#include "libclient/adapters/torch/vtables.h"
#include "libclient/adapters/torch/works.h"
#include "libclient/core/adapter.h"
#include "libclient/core/memory.h"

#define CLASS_COUNT_MAX 8
#define WORD_COUNT 7

typedef uintptr_t word;
/* On x86-64 the address for the result comes first, and is returned. Then `this`, and the rest. */
typedef word method_function(word, word, word, word, word, word, word);

static struct backend_class {
    const void *vtable; /* as its objects point at it */
    method_function *originals[METHOD_COUNT];
    bool has_works; /* whose ends we see */
} classes[CLASS_COUNT_MAX];
static size_t class_count;

/* Only a thread with the GIL adds to it. */
static struct backend {
    const void *object; /* NULL: replaced by another at the same address */
    uint64_t name;      /* a hash of its group's name, and its place among that group's backends */
    struct group *group;
} backends[GROUP_COUNT_MAX];
static size_t backend_count;
static uint16_t operations[METHOD_COUNT];

/* From AOTInductor's C interface, which is stable. A tensor's handle is its address. */
static int (*get_element_count)(const void *tensor, int64_t *count);
static int (*get_type)(const void *tensor, int32_t *type);
static size_t (*get_element_size)(int32_t type);

/* The thread's outermost call, since one method may call another. */
static __thread struct invocation {
    struct group *group; /* NULL: there is none */
    struct recorded_call *call;
} current __attribute__((tls_model("initial-exec")));

static int64_t tensor_bytes(const word *tensor) {
    int64_t count = 0;
    int32_t type = 0;
    return get_element_count(tensor, &count) == 0 && count > 0 && get_type(tensor, &type) == 0
               ? count * (int64_t)get_element_size(type)
               : 0;
}

/* A std::vector starts with the addresses of its first element and its end, in three words. */
static int64_t list_bytes(const word *list) {
    int64_t bytes = 0;
    for (const word *tensor = (const word *)list[0]; tensor < (const word *)list[1]; tensor++)
        bytes += tensor_bytes(tensor);
    return bytes;
}

static int64_t bytes_of(const struct method *method, const word *arguments) {
    if (method->holder == HOLDER_NONE || !get_element_count || !get_type || !get_element_size)
        return UNKNOWN_SIZE;
    const word *holder = (const word *)arguments[method->tensors];
    if (method->holder != HOLDER_LIST_OF_LISTS)
        return method->holder == HOLDER_TENSOR ? tensor_bytes(holder) : list_bytes(holder);
    int64_t bytes = 0;
    for (const word *list = (const word *)holder[0]; list < (const word *)holder[1]; list += 3)
        bytes += list_bytes(list);
    return bytes;
}

static struct recorded_call *begin(size_t number, struct group *group, const word *arguments) {
    const struct method *method = &methods[number];
    int32_t peer = method->peer == NO ? -1
                   : method->kind == CALL_COLLECTIVE
                       ? (int32_t) * (int64_t *)arguments[method->peer]
                       : (int32_t)arguments[method->peer];
    return recorder_begin(
        &(struct new_call){.group = group,
                           .bytes = bytes_of(method, arguments),
                           .peer = peer,
                           .tag = method->tag == NO ? -1 : (int32_t)arguments[method->tag],
                           .operation = operations[number],
                           .state = CALL_RUNNING,
                           .ticks = recorder_ticks()});
}

/* A call that throws before it has begun any work was refused, and the others never hear of it. */
static void on_exception(void) {
    if (!works_end_call(CALL_FAILED)) {
        recorder_uncount(current.call, current.group);
        recorder_leave(current.call, CALL_FINISHED, NULL);
    }
    current.group = NULL;
}
DEFINE_UNWIND_HOOK(on_unwinding, on_exception)

__attribute__((noinline)) static word proceed(method_function *original, const word *w) {
    word result = original(w[0], w[1], w[2], w[3], w[4], w[5], w[6]);
    USE_UNWIND_HOOK(on_unwinding);
    return result;
}

static const struct backend_class *class_of(const void *vtable) {
    for (size_t i = 0; i < load_acquire(&class_count); i++)
        if (classes[i].vtable == vtable)
            return &classes[i];
    return NULL;
}

static struct backend *backend_of(const void *object) {
    for (size_t i = load_acquire(&backend_count); i-- > 0;)
        if (backends[i].object == object)
            return &backends[i];
    return NULL;
}

static word intercept(size_t number, const word *w) {
    const word *self = w + (number != METHOD_MONITORED_BARRIER);
    const struct backend_class *class = class_of(*(void *const *)*self);
    method_function *original = class->originals[number];
    const struct backend *backend =
        recorder.chunk && !current.group ? backend_of((const void *)*self) : NULL;
    if (!backend || !backend->group)
        return original(w[0], w[1], w[2], w[3], w[4], w[5], w[6]);
    current = (struct invocation){backend->group, begin(number, backend->group, self + 1)};
    works_begin_call(class->has_works ? current.call : NULL);
    word result = proceed(original, w);
    if (!works_end_call(methods[number].kind == CALL_COLLECTIVE ? CALL_RUNNING : CALL_POSTED))
        recorder_leave(current.call, class->has_works ? CALL_FINISHED : CALL_QUEUED, current.group);
    current.group = NULL;
    return result;
}

/* clang-format off */
#define EACH_NUMBER(X) \
    X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15) X(16) \
    X(17) X(18) X(19) X(20) X(21) X(22) X(23) X(24) X(25) X(26)
/* clang-format on */

#define DEFINE_WRAPPER(number)                                                             \
    static word wrapper_##number(word a, word b, word c, word d, word e, word f, word g) { \
        return intercept(number, (const word[WORD_COUNT]){a, b, c, d, e, f, g});           \
    }
EACH_NUMBER(DEFINE_WRAPPER)
#define WRAPPER_ADDRESS(number) wrapper_##number,
static method_function *const wrappers[METHOD_COUNT] = {EACH_NUMBER(WRAPPER_ADDRESS)};

static bool add_class(const void *vtable) {
    struct vtable table;
    /* aarch64 passes the address for a result in a register that C cannot name. */
    if (MACHINE != EM_X86_64 || class_count == CLASS_COUNT_MAX || !vtable_at(vtable, &table) ||
        !starts_with(table.class_name, "N4c10d"))
        return false;
    struct backend_class class = {.vtable = vtable};
    for (size_t i = 0; i < METHOD_COUNT; i++) {
        char symbol[256];
        snprintf(symbol, sizeof symbol, "_Z%.*s%sE%s", (int)strlen(table.class_name) - 1,
                 table.class_name, methods[i].mangled_name, methods[i].mangled_parameters);
        method_function *function = lookup_first(symbol);
        class.originals[i] = vtable_has(&table, function) ? function : NULL;
        if (!class.originals[i] && methods[i].is_required)
            return false;
    }
    class.has_works = strstr(table.class_name, "ProcessGroupGloo") && works_watch(vtable);
    classes[class_count] = class;
    /* Pairs with the acquire in class_of(), which a wrapper calls. */
    store_release(&class_count, class_count + 1);
    for (size_t i = 0; i < METHOD_COUNT; i++)
        vtable_replace(&table, class.originals[i], wrappers[i]);
    return true;
}

static bool start(void) {
    if (recorder.chunk)
        return true;
    if (!recorder_start(LIBRARY_TORCH))
        return false;
    backend_count = 0;
    get_element_count = lookup_first("aoti_torch_get_numel");
    get_type = lookup_first("aoti_torch_get_dtype");
    get_element_size = lookup_first("aoti_torch_dtype_element_size");
    for (size_t i = 0; i < METHOD_COUNT; i++)
        operations[i] =
            recorder_add_operation(methods[i].name, methods[i].kind, methods[i].has_equal_sizes);
    recorder_set_flags(COLLECTIVES_UNKNOWN, true);
    return true;
}

void adapter_add_backend(const struct torch_backend *found) {
    const void *vtable = NULL;
    if (!start() ||
        memory_copy((uintptr_t)found->object, &vtable, sizeof vtable) != sizeof vtable ||
        !(class_of(vtable) || add_class(vtable)))
        return;
    recorder_set_flags(COLLECTIVES_UNKNOWN, false);
    struct backend *former = backend_of(found->object);
    if (former) {
        store_relaxed(&former->object, NULL);
        recorder_release_group(former->group);
    }
    if (backend_count == GROUP_COUNT_MAX) {
        recorder_set_flags(COLLECTIVES_LOST_GROUPS, true);
        return;
    }
    /* Names start anew after destroy_process_group(). */
    uint64_t name = hash_string(found->name) + found->place;
    uint64_t generation = 0;
    for (size_t i = 0; i < backend_count; i++)
        generation += backends[i].name == name;
    uint64_t id = backend_count ? hash_word(name + (generation << 32), 64) | 2 : WORLD_ID;
    backends[backend_count] = (struct backend){
        found->object, name, recorder_add_group(id, found->size, found->rank, found->label)};
    /* Pairs with the acquire in backend_of(). */
    store_release(&backend_count, backend_count + 1);
}
