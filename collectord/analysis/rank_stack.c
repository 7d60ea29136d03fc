#include "collectord/analysis/rank_stack.h"

#include <pthread.h>

#include "collectord/analysis/facts.h"
#include "collectord/base/memory.h"
#include "collectord/model/frames.h"
#include "collectord/model/json_values.h"
#include "shm/format/names.h"

static uint64_t add_to_key(uint64_t key, const char *text, json_int_t number) {
    return ((key * 31 + hash_string(text)) * 31 + 2 * (uint64_t)number) | 1;
}

static uint64_t add_frame_to_key(uint64_t key, const json_t *frame, bool with_place) {
    /* A library is named by its link, libmpi.so.40, if its process was gone, else by its file. */
    const char *module = path_base(member_text(frame, "module"));
    const char *version = strstr(module, ".so.");
    auto_free char *stem =
        xstrndup(module, version ? (size_t)(version - module) + strlen(".so") : strlen(module));
    key = add_to_key(key, stem, 0);
    key = add_to_key(key, member_text(frame, "function"), 0);
    if (!with_place)
        return key;
    return member_is_set(frame, "line")
               ? add_to_key(key, member_text(frame, "file"), member_integer(frame, "line"))
               : add_to_key(key, member_text(frame, "offset"), 0);
}

static json_t *brief_frame(const json_t *frame, bool with_place) {
    static const char *const keys[] = {"function", "file", "line", "module", "inlined"};
    json_t *brief = json_object();
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        json_t *value = json_object_get(frame, keys[i]);
        bool is_place = strcmp(keys[i], "file") == 0 || strcmp(keys[i], "line") == 0;
        json_object_set_new(brief, keys[i],
                            value && (with_place || !is_place) ? json_deep_copy(value)
                                                               : json_null());
    }
    if (frame_is_python(frame))
        json_object_set_new(brief, "language", json_string("python"));
    if (starts_with(member_text(frame, "function"), "PMPI_"))
        json_object_set_new(brief, "function", json_string(member_text(frame, "function") + 1));
    return brief;
}

/* The part of a stack that counts: the program's frames, and the call that it has made. */
struct span {
    size_t inner; /* of the program's frames */
    size_t outer;
    const json_t *callee; /* or NULL */
};

static struct span span_of(const json_t *frames) {
    size_t count = json_array_size(frames);
    struct span span = {.outer = count};
    for (size_t i = 0; i < count; i++)
        if (frame_is_transport(json_array_get(frames, i)))
            span.inner = i + 1;
    /* The unwinder did not get out of the library, or this thread is the library's own. */
    size_t entry = span.inner;
    while (span.inner < count && !frame_is_own(json_array_get(frames, span.inner)))
        span.inner++;
    while (span.outer > span.inner && !frame_is_own(json_array_get(frames, span.outer - 1)))
        span.outer--;
    for (size_t i = entry                ? entry
                    : span.inner < count ? span.inner
                                         : min_size(count, 1);
         i-- > 0 && !span.callee;)
        if (!frame_is_hidden(json_array_get(frames, i)))
            span.callee = json_array_get(frames, i);
    return span;
}

static json_t *brief_frames(const json_t *frames, struct span span) {
    json_t *brief = json_array();
    if (span.callee)
        json_array_append_new(brief, brief_frame(span.callee, false));
    for (size_t i = span.inner; i < span.outer; i++)
        if (!frame_is_hidden(json_array_get(frames, i)))
            json_array_append_new(brief, brief_frame(json_array_get(frames, i), true));
    return brief;
}

static bool waits_for_child(const json_t *callee) {
    const char *function = member_text(callee, "function");
    return frame_is_c_runtime(callee) &&
           (strstr(function, "wait3") || strstr(function, "wait4") || strstr(function, "waitpid") ||
            strstr(function, "waitid") || strstr(function, "system"));
}

/* A handler that raises SIGTERM again, as LLVM's does in every MPICH program, is not where it was.
 */
static void remove_handler(json_t *frames) {
    size_t count = json_array_size(frames);
    while (count > 0 && !member_is_set(json_array_get(frames, count - 1), "interrupted"))
        count--;
    for (; count > 1; count--)
        json_array_remove(frames, 0);
}

struct rank_stack rank_stack_read(const struct incident_facts *facts, struct stack_pool *pool,
                                  char **problem) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    const struct mpi_position *call = facts_blocked_call(facts);
    json_auto_t *thread = thread_read(facts->incident, call ? call->tid : 0, problem);
    json_t *frames = json_object_get(thread, "frames");
    if (facts->signal > 0 && !signal_is_crash(facts->signal))
        remove_handler(frames);
    struct span span = span_of(frames);
    struct rank_stack stack = {.key = span.callee ? add_frame_to_key(0, span.callee, false) : 0,
                               .is_communicating = call || frame_is_transport(span.callee),
                               .waits_for_child = waits_for_child(span.callee)};
    for (size_t i = span.inner; i < span.outer; i++) {
        const json_t *frame = json_array_get(frames, i);
        /* Ranks that compute in one function are at any of its lines. */
        if (!frame_is_hidden(frame))
            stack.key = add_frame_to_key(stack.key, frame, span.callee || i > span.inner);
        stack.has_lines |= frame_is_own(frame) && member_is_set(frame, "line");
    }
    if (!stack.key)
        return stack;
    /* The key may leave out the innermost line, which the frames must have right. */
    auto_free char *name =
        string_printf("%lx", add_frame_to_key(stack.key, json_array_get(frames, span.inner), true));
    pthread_mutex_lock(&lock);
    size_t number = string_index_add(&pool->index, name);
    if (number == pool->count)
        *array_push(pool->items, pool->count) = brief_frames(frames, span);
    stack.frames = pool->items[number];
    pthread_mutex_unlock(&lock);
    return stack;
}

void stack_pool_done(struct stack_pool *pool) {
    for (size_t i = 0; i < pool->count; i++)
        json_decref(pool->items[i]);
    free(pool->items);
    string_index_done(&pool->index);
}

const json_t *rank_stack_place(const struct rank_stack *stack) {
    return frames_own_frame(stack->frames);
}
