#include "collectord/analysis/rank_stack.h"

#include <pthread.h>

#include "collectord/base/memory.h"
#include "collectord/model/frames.h"
#include "shm/format/names.h"
#include <signal.h>

static uint64_t add_to_key(uint64_t key, const char *text, uint64_t number) {
    return ((key * 31 + hash_string(text)) * 31 + 2 * number) | 1;
}

static uint64_t add_frame_to_key(uint64_t key, const struct stack_frame *frame, bool with_place) {
    /* A library is named by its link, libmpi.so.40, if its process was gone, else by its file. */
    const char *module = path_base(frame->module);
    const char *version = strstr(module, ".so.");
    auto_free char *stem =
        xstrndup(module, version ? (size_t)(version - module) + strlen(".so") : strlen(module));
    key = add_to_key(key, stem, 0);
    key = add_to_key(key, frame->function, 0);
    if (!with_place)
        return key;
    return frame->line ? add_to_key(key, frame->file, (uint64_t)frame->line)
                       : add_to_key(key, "", frame->offset.value);
}

/* Without what differs between ranks at one place. Its texts are the frame's. */
static struct stack_frame brief_frame(const struct stack_frame *frame, bool with_place) {
    return (struct stack_frame){
        .function = frame->function + (starts_with(frame->function, "PMPI_") ? strlen("P") : 0),
        .file = with_place || frame_is_python(frame) ? frame->file : "",
        .line = with_place ? frame->line : 0,
        .module = frame->module,
        .language = frame->language,
        .inlined = frame->inlined};
}

/* The part of a stack that counts: the program's frames, and the call that it has made. */
struct span {
    size_t inner; /* of the program's frames */
    size_t outer;
    const struct stack_frame *callee; /* or NULL */
};

static struct span span_of(const struct stack_frame *const *frames, size_t count) {
    struct span span = {.outer = count};
    for (size_t i = 0; i < count; i++)
        if (frame_is_transport(frames[i]))
            span.inner = i + 1;
    /* The unwinder did not get out of the library, or this thread is the library's own. */
    size_t entry = span.inner;
    while (span.inner < count && !frame_is_own(frames[span.inner]))
        span.inner++;
    while (span.outer > span.inner && !frame_is_own(frames[span.outer - 1]))
        span.outer--;
    size_t above = entry ? entry : span.inner < count ? span.inner : min_size(count, 1);
    for (size_t i = above; i-- > 0 && !span.callee;)
        if (!frame_is_hidden(frames[i]))
            span.callee = frames[i];
    return span;
}

static bool waits_for_child(const struct stack_frame *callee) {
    const char *function = callee->function;
    return frame_is_c_runtime(callee) &&
           (strstr(function, "wait3") || strstr(function, "wait4") || strstr(function, "waitpid") ||
            strstr(function, "waitid") || strstr(function, "system"));
}

static bool is_blocking_call(const struct stack_frame *frame) {
    static const char *const calls[] = {"read",   "write", "open", "recv",   "poll",
                                        "select", "sleep", "wait", "futex",  "pause",
                                        "lock",   "flock", "stat", "connect"};
    for (size_t i = 0; frame_is_c_runtime(frame) && i < ARRAY_SIZE(calls); i++)
        if (strstr(frame->function, calls[i]))
            return true;
    return false;
}

/* Python's frames tell what the native ones may not: an exception has no others. */
static void read_python_frames(struct rank_stack *stack, const struct stack_frame *const *frames,
                               size_t count, bool has_failed) {
    bool is_innermost = true;
    for (size_t i = 0; i < count; i++) {
        if (!frame_is_python(frames[i]) || frame_is_hidden(frames[i]))
            continue;
        /* DDP waits for its gradients inside backward(), and on a GPU in another thread. */
        stack->is_communicating |=
            is_innermost && !has_failed && strcmp(frames[i]->function, "_engine_run_backward") == 0;
        stack->is_importing |= starts_with(frames[i]->file, "<frozen importlib");
        is_innermost = false;
    }
}

/* NULL for a failure of the process's own, which may be in another thread. */
static const struct library_call *blocking_call(const struct incident_facts *facts) {
    const struct library_call *call = facts_awaited_call(facts);
    bool has_failed = facts->reason == REASON_CRASH || facts->reason == REASON_EXIT;
    return call && call->state == CALL_AWAITED && !has_failed ? call : NULL;
}

/* A watchdog's thread may end a rank that waits in its main thread. */
static int64_t thread_of_rank(const struct incident_facts *facts) {
    const struct library_call *call = blocking_call(facts);
    const struct signature *signature = facts->words.signature;
    return call                                                              ? call->tid
           : signature && signature->trouble != TROUBLE_OWN && facts->signal ? facts->main_tid
                                                                             : 0;
}

/* A rank is not in a handler that raises SIGTERM again, as LLVM's does in every MPICH program. */
static size_t count_handler_frames(const struct stack_thread *thread) {
    size_t count = thread->frame_count;
    while (count > 0 && !thread->frames[count - 1]->interrupted)
        count--;
    return count ? count - 1 : 0;
}

struct rank_stack rank_stack_read(const struct incident_facts *facts, struct stacks *pool,
                                  struct thread_cache *cache, char **problem) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct rank_stack stack = {.is_communicating = blocking_call(facts)};
    auto_stacks struct stacks *own = NULL;
    const struct stack_thread *thread =
        thread_cache_read(cache, facts->incident, thread_of_rank(facts), &own, problem);
    if (!thread)
        return stack;
    size_t skipped =
        facts->signal > 0 && !signal_is_crash(facts->signal) ? count_handler_frames(thread) : 0;
    const struct stack_frame *const *frames = thread->frames + skipped;
    struct span span = span_of(frames, thread->frame_count - skipped);
    auto_free struct stack_frame *brief = NULL;
    size_t count = 0;
    read_python_frames(&stack, frames, thread->frame_count - skipped,
                       facts->reason == REASON_CRASH);
    stack.is_blocked = thread->frame_count > skipped && is_blocking_call(frames[0]);
    for (size_t i = 0; facts_is_end(facts) && i < span.inner; i++)
        stack.was_interrupted_in_wait |= frames[i]->interrupted && span.callee &&
                                         frame_is_transport(span.callee) &&
                                         (!facts->signal || facts->signal == SIGABRT);
    if (span.callee) {
        stack.is_blocked &= !strstr(span.callee->function, "usleep");
        *array_push(brief, count) = brief_frame(span.callee, false);
        stack.key = add_frame_to_key(0, span.callee, false);
        stack.is_communicating |= frame_is_transport(span.callee);
        stack.waits_for_child = waits_for_child(span.callee);
    }
    for (size_t i = span.inner; i < span.outer; i++) {
        if (frame_is_hidden(frames[i]))
            continue;
        *array_push(brief, count) = brief_frame(frames[i], true);
        /* Ranks that compute in one function are at any of its lines. */
        stack.key = add_frame_to_key(stack.key, frames[i], span.callee || i > span.inner);
        stack.has_lines |= frame_is_own(frames[i]) && frames[i]->line;
    }
    pthread_mutex_lock(&lock);
    stacks_add_thread(pool, &stack.thread, brief, count);
    stack.thread = pool->threads[pool->thread_count - 1];
    pthread_mutex_unlock(&lock);
    return stack;
}
