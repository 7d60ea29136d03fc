#include "libclient/adapters/torch/works.h"

#include <pthread.h>

#include "libclient/adapters/lookup.h"
#include "libclient/adapters/torch/vtables.h"
#include "libclient/core/imports.h"

#define WORK "_ZN4c10d4Work"
#define CONSTRUCTOR_PARAMETERS "EiNS_6OpTypeEPKcRKSt8optionalISt6vectorIN2at6TensorESaIS7_EEE"
#define EXCEPTION_PARAMETER "ENSt15__exception_ptr13exception_ptrE"
#define WAIT "4waitENSt6chrono8durationIlSt5ratioILl1ELl1000EEEE"
#define LINK_COUNT RECORDED_CALL_COUNT

static void (*construct)(void *work, int rank, int type, const char *title, const void *inputs);
static void (*destruct)(void *work);
/* An exception_ptr is passed by its address, and is null if the work has succeeded. */
static void (*finish)(void *work, void *const *exception);
static void (*finish_and_throw)(void *work, void *const *exception);
static bool (*wait_for_send)(void *work, int64_t timeout);
static bool (*wait_for_receive)(void *work, int64_t timeout);

/* The lock is never held across a call into PyTorch. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct link {
    const void *work;
    struct recorded_call *call;
} links[LINK_COUNT];
static size_t link_count;
static struct pending {
    unsigned parts; /* its works, and the call itself */
    bool has_works;
    bool has_failed;
} pending[RECORDED_CALL_COUNT];
static __thread struct recorded_call *current __attribute__((tls_model("initial-exec")));

static struct pending *pending_of(const struct recorded_call *call) {
    return &pending[call - recorder.chunk->calls];
}

static struct link *link_of(const void *work) {
    for (struct link *link = links; link < links + link_count; link++)
        if (link->work == work)
            return link;
    return NULL;
}

static void end_part(struct recorded_call *call, bool has_failed) {
    struct pending *parts = pending_of(call);
    parts->has_failed |= has_failed;
    if (--parts->parts == 0)
        recorder_finish(call, parts->has_failed ? CALL_FAILED : CALL_FINISHED, recorder_ticks());
}

static void end_work(const void *work, bool has_failed) {
    if (!recorder.chunk || !load_relaxed(&link_count))
        return;
    pthread_mutex_lock(&lock);
    struct link *link = link_of(work);
    if (link) {
        end_part(link->call, has_failed);
        *link = links[--link_count];
    }
    pthread_mutex_unlock(&lock);
}

static void on_construct(void *work, int rank, int type, const char *title, const void *inputs) {
    construct(work, rank, type, title, inputs);
    if (!current || !recorder.chunk)
        return;
    pthread_mutex_lock(&lock);
    if (link_count < LINK_COUNT) {
        links[link_count++] = (struct link){work, current};
        pending_of(current)->parts++;
        pending_of(current)->has_works = true;
    }
    pthread_mutex_unlock(&lock);
}

static void on_destruct(void *work) {
    end_work(work, false);
    destruct(work);
}

static void on_finish(void *work, void *const *exception) {
    end_work(work, *exception);
    finish(work, exception);
}

static void on_finish_and_throw(void *work, void *const *exception) {
    end_work(work, *exception);
    finish_and_throw(work, exception);
}

/* Gloo learns of the end of a send or a receive only in its wait(). */
static void note_wait(const void *work) {
    if (!recorder.chunk)
        return;
    pthread_mutex_lock(&lock);
    const struct link *link = link_of(work);
    if (link && link->call != current)
        recorder_await(link->call, CALL_AWAITED, recorder_ticks());
    pthread_mutex_unlock(&lock);
}

static bool on_wait_for_send(void *work, int64_t timeout) {
    note_wait(work);
    return wait_for_send(work, timeout);
}

static bool on_wait_for_receive(void *work, int64_t timeout) {
    note_wait(work);
    return wait_for_receive(work, timeout);
}

static void forget_parent(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    link_count = 0;
    current = NULL;
}

static bool replace_wait(const char *vtable, void *original, void *replacement) {
    struct vtable table;
    return vtable_at(lookup_first(vtable), &table) && vtable_replace(&table, original, replacement);
}

static bool redirect(const void *address) {
    construct = lookup_first(WORK "C2" CONSTRUCTOR_PARAMETERS);
    destruct = lookup_first(WORK "D2Ev");
    finish = lookup_first(WORK "6finish" EXCEPTION_PARAMETER);
    finish_and_throw = lookup_first(WORK "14finishAndThrow" EXCEPTION_PARAMETER);
    wait_for_send = lookup_first("_ZN4c10d16ProcessGroupGloo8SendWork" WAIT);
    wait_for_receive = lookup_first("_ZN4c10d16ProcessGroupGloo8RecvWork" WAIT);
    if (!construct || !destruct || !finish || !finish_and_throw || !wait_for_send ||
        !wait_for_receive)
        return false;
    const struct redirection redirections[] = {
        {WORK "C2" CONSTRUCTOR_PARAMETERS, on_construct},
        {WORK "D2Ev", on_destruct},
        {WORK "6finish" EXCEPTION_PARAMETER, on_finish},
        {WORK "14finishAndThrow" EXCEPTION_PARAMETER, on_finish_and_throw},
    };
    pthread_atfork(NULL, NULL, forget_parent);
    /* A build that binds these calls inside the library has no slots for them. */
    return imports_redirect_object(address, redirections, ARRAY_SIZE(redirections)) &&
           replace_wait("_ZTVN4c10d16ProcessGroupGloo8SendWorkE", wait_for_send,
                        on_wait_for_send) &&
           replace_wait("_ZTVN4c10d16ProcessGroupGloo8RecvWorkE", wait_for_receive,
                        on_wait_for_receive);
}

bool works_watch(const void *address) {
    static bool has_tried;
    static bool is_watching;
    is_watching = has_tried ? is_watching : redirect(address);
    has_tried = true;
    return is_watching;
}

void works_begin_call(struct recorded_call *call) {
    if (call)
        *pending_of(call) = (struct pending){.parts = 1};
    current = call;
}

bool works_end_call(enum call_state state) {
    struct recorded_call *call = current;
    current = NULL;
    if (!call || !pending_of(call)->has_works)
        return false;
    pthread_mutex_lock(&lock);
    if (state == CALL_POSTED)
        recorder_leave(call, state, NULL);
    else if (state == CALL_RUNNING)
        recorder_await(call, state, call->ticks);
    end_part(call, state == CALL_FAILED);
    pthread_mutex_unlock(&lock);
    return true;
}
