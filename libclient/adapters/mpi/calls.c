#include "libclient/adapters/mpi/calls.h"

#include <errno.h>
#include <pthread.h>

#include "libclient/adapters/mpi/requests.h"
#include "libclient/adapters/recorder/unwinding.h"

/* Of one MPI_Waitall or its like. The rest stay as they were posted. */
#define AWAITED_COUNT_MAX 96
#define POLLING_SPAN_MS 200
#define WORK_PER_POLL_MIN_NS 20000
#define WORK_SHARE_DIVISOR 10

#define FUNCTION_NUMBER(symbol, ...) FUNCTION_##symbol,
enum function_number {
    EACH_FUNCTION(FUNCTION_NUMBER) FUNCTION_COUNT
};

#define DESCRIBE(symbol, name, is_large, ...) {{#name, __VA_ARGS__}, is_large},
static const struct {
    struct function function;
    bool is_large;
} functions[FUNCTION_COUNT] = {EACH_FUNCTION(DESCRIBE)};

static uint16_t operations[FUNCTION_COUNT];
static uint16_t exchange_send_operation;
static bool is_settled;
static bool is_recording;

struct invocation {
    const struct function *function;
    uint16_t operation;
    bool is_large;
    mpi_function *next;
    const word *arguments;
    struct recorded_call **calls; /* the two that the thread may be blocked in */
};

/* The thread's outermost call. MPI and its profilers make further ones for their own ends. */
static __thread struct recorded_call **current __attribute__((tls_model("initial-exec")));
static __thread struct recorded_call *current_probe __attribute__((tls_model("initial-exec")));

static enum call_kind kind_of(enum role role) {
    switch (role) {
    case ROLE_FINALIZES:
    case ROLE_COLLECTIVE:
    case ROLE_CREATES:
        return CALL_COLLECTIVE;
    case ROLE_SENDS:
    case ROLE_PREPARES_SEND:
        return CALL_SENDS;
    default:
        return role > ROLE_SENDS && role < ROLE_STARTS ? CALL_RECEIVES : CALL_WAITS;
    }
}

static void add_operations(void) {
    for (size_t i = 0; i < FUNCTION_COUNT; i++) {
        const struct function *function = &functions[i].function;
        char name[sizeof "MPI_" + sizeof function->name] = "MPI_";
        copy_string(name + strlen(name), sizeof function->name, function->name);
        enum call_kind kind = kind_of(function->role);
        operations[i] =
            recorder_add_operation(name, kind, kind == CALL_COLLECTIVE && function->count != NO);
    }
    exchange_send_operation = recorder_add_operation("MPI_Sendrecv", CALL_SENDS, false);
}

/* A program that uses only MPI's sessions is never initialized, and comes here at every call. */
__attribute__((cold, noinline)) static void start(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool is_open;
    int saved_errno = errno;
    pthread_mutex_lock(&lock);
    is_open = is_open || (!is_settled && library_open());
    if (!is_settled && (!is_open || library_is_initialized())) {
        is_recording = is_open && recorder_start(LIBRARY_MPI) && communicators_start();
        if (is_recording)
            add_operations();
        /* Pairs with the acquire in calls_intercept(), and covers all of the above. */
        store_release(&is_settled, true);
    }
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
}

/* An error handler may throw. */
static void abandon(void) {
    for (size_t i = 0; current && i < 2; i++)
        recorder_leave(current[i], CALL_FINISHED, NULL);
    current = NULL;
}
DEFINE_UNWIND_HOOK(on_unwinding, abandon)

static inline int pass_on(mpi_function *next, const word *a) {
    return next(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11]);
}

__attribute__((noinline)) static int call_next(mpi_function *next, const word *arguments) {
    int result = pass_on(next, arguments);
    USE_UNWIND_HOOK(on_unwinding);
    return result;
}

static inline int proceed(const struct invocation *invocation) {
    return call_next(invocation->next, invocation->arguments);
}

/*
 * For the end of a call. Reading the counter is a third of a call's cost, so it is read
 * again only if the kernel's coarse clock has ticked since the thread last looked.
 */
static inline uint64_t ticks_since(uint64_t earlier) {
    static __thread long seen __attribute__((tls_model("initial-exec")));
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    if (now.tv_nsec + now.tv_sec == seen)
        return earlier;
    seen = now.tv_nsec + now.tv_sec;
    return recorder_ticks();
}

/* Since a thread's polls were last judged. */
struct polling {
    uint64_t ticks;
    int64_t count;
    int64_t wall_ns;
    int64_t processor_ns;
};

__attribute__((cold, noinline)) static void judge_polling(struct polling *polling, uint64_t ticks) {
    struct polling now = {ticks, 0, clock_ns(CLOCK_MONOTONIC), clock_ns(CLOCK_THREAD_CPUTIME_ID)};
    int64_t used_ns = now.processor_ns - polling->processor_ns;
    if (used_ns > polling->count * WORK_PER_POLL_MIN_NS &&
        used_ns > (now.wall_ns - polling->wall_ns) / WORK_SHARE_DIVISOR)
        recorder_finish(NULL, CALL_FINISHED, ticks);
    *polling = now;
}

/*
 * A thread that computes between its polls, as for a flag to stop, is not waiting. One that spins
 * uses little processor time for each poll, and one that sleeps little in all.
 */
static inline void note_poll(uint64_t ticks) {
    static __thread struct polling polling __attribute__((tls_model("initial-exec")));
    polling.count++;
    if (ticks - polling.ticks >= POLLING_SPAN_MS * recorder_millisecond)
        judge_polling(&polling, ticks);
}

static inline int number_at(const struct invocation *invocation, int position) {
    return position == NO ? -1 : (int)invocation->arguments[position];
}

static inline struct communicator *communicator_of(const struct invocation *invocation) {
    const struct function *function = invocation->function;
    return function->role == ROLE_FINALIZES ? communicator_find(library.world)
           : function->communicator == NO
               ? NULL
               : communicator_find(library_handle(invocation->arguments[function->communicator]));
}

static inline struct new_call describe(const struct invocation *invocation,
                                       struct communicator *communicator) {
    const struct function *function = invocation->function;
    struct new_call call = {.operation = invocation->operation,
                            .bytes = UNKNOWN_SIZE,
                            .peer = -1,
                            .tag = number_at(invocation, function->tag),
                            .only_peeks = function->role == ROLE_PEEKS};
    if (!communicator)
        return call;
    call.group = communicator->group;
    /* The two sides of an intercommunicator give a collective's root and size differently. */
    if (communicator->is_inter && function->tag == NO)
        return call;
    if (function->rank != NO)
        call.peer = communicator_world_rank(communicator, number_at(invocation, function->rank));
    if (function->count != NO) {
        word count = invocation->arguments[function->count];
        call.bytes = library_bytes(invocation->is_large ? (int64_t)count : (int)count,
                                   library_handle(invocation->arguments[function->type]));
    }
    return call;
}

static inline bool is_for_nobody(const struct invocation *invocation) {
    const struct function *function = invocation->function;
    return function->tag != NO && number_at(invocation, function->rank) == library.null_process;
}

static struct recorded_call *begin_sending_half(const struct invocation *invocation,
                                                struct communicator *communicator,
                                                struct new_call call) {
    int destination = number_at(invocation, DESTINATION_ARGUMENT);
    if (!communicator || destination == library.null_process)
        return NULL;
    call.operation = exchange_send_operation;
    call.peer = communicator_world_rank(communicator, destination);
    call.tag = number_at(invocation, SEND_TAG_ARGUMENT);
    return recorder_begin(&call);
}

static int record_blocking(struct invocation *invocation) {
    const struct function *function = invocation->function;
    struct communicator *communicator = communicator_of(invocation);
    struct new_call call = describe(invocation, communicator);
    call.state = CALL_AWAITED;
    call.ticks = recorder_ticks();
    if (function->role == ROLE_EXCHANGES)
        invocation->calls[1] = begin_sending_half(invocation, communicator, call);
    invocation->calls[0] = is_for_nobody(invocation) ? NULL : recorder_begin(&call);
    int result = proceed(invocation);
    uint64_t ticks = ticks_since(call.ticks);
    recorder_finish(invocation->calls[0], result ? CALL_FAILED : CALL_FINISHED, ticks);
    if (invocation->calls[1])
        recorder_finish(invocation->calls[1], result ? CALL_FAILED : CALL_FINISHED, ticks);
    if (function->output != NO && result == 0)
        communicator_add(communicator,
                         library_handle_at(invocation->arguments[function->output], 0));
    if (function->role == ROLE_FINALIZES) {
        recorder_set_flags(COLLECTIVES_LEFT, true);
        is_recording = false;
    }
    return result;
}

static int record_request(struct invocation *invocation) {
    const struct function *function = invocation->function;
    int result = proceed(invocation);
    if (result != 0)
        return result;
    struct communicator *communicator = communicator_of(invocation);
    struct new_call call = describe(invocation, communicator);
    word handle = library_handle_at(invocation->arguments[function->output], 0);
    call.ticks = recorder_ticks();
    call.state = CALL_FINISHED;
    if (function->role == ROLE_EXCHANGES)
        begin_sending_half(invocation, communicator, call);
    call.state = CALL_POSTED;
    if (is_for_nobody(invocation))
        return result;
    if (function->role >= ROLE_PREPARES_SEND)
        requests_prepare(handle, &call);
    else
        requests_put(handle, recorder_begin(&call));
    return result;
}

/* A thread's polls share one entry, or they would empty the chunk. */
static int record_probe(struct invocation *invocation) {
    const struct function *function = invocation->function;
    int result = proceed(invocation);
    if (result != 0 || is_for_nobody(invocation))
        return result;
    bool has_found = *(const int *)invocation->arguments[function->output];
    struct new_call call = describe(invocation, communicator_of(invocation));
    call.ticks = recorder_ticks();
    note_poll(call.ticks);
    if (has_found) {
        recorder_finish(current_probe, CALL_FINISHED, call.ticks);
        current_probe = NULL;
        call.state = CALL_FINISHED;
        if (function->role == ROLE_POLLS_AND_TAKES)
            recorder_begin(&call);
    } else if (current_probe) {
        /* One that polls for several messages in turn waits for any. */
        if (current_probe->peer != call.peer || current_probe->tag != call.tag) {
            store_relaxed(&current_probe->peer, -1);
            store_relaxed(&current_probe->tag, -1);
        }
        recorder_await(current_probe, CALL_POLLED, call.ticks);
    } else {
        call.state = CALL_POLLED;
        call.only_peeks = true;
        current_probe = recorder_begin(&call);
    }
    return result;
}

static inline int request_count(const struct invocation *invocation) {
    const struct function *function = invocation->function;
    return !invocation->arguments[function->type] ? 0
           : function->count == NO                ? 1
                                                  : number_at(invocation, function->count);
}

static inline word request_at(const struct invocation *invocation, int index) {
    return library_handle_at(invocation->arguments[invocation->function->type], index);
}

static int record_start(struct invocation *invocation) {
    int result = proceed(invocation);
    uint64_t ticks = recorder_ticks();
    for (int i = 0; result == 0 && i < request_count(invocation); i++) {
        const struct new_call *prepared = requests_find_prepared(request_at(invocation, i));
        if (!prepared)
            continue;
        struct new_call call = *prepared;
        call.ticks = ticks;
        requests_put(request_at(invocation, i), recorder_begin(&call));
    }
    return result;
}

static int record_giving_up(struct invocation *invocation) {
    bool cancels = invocation->function->role == ROLE_CANCELS;
    word handle = request_count(invocation) ? request_at(invocation, 0) : 0;
    struct recorded_call *call = requests_take(handle);
    /* A send is rarely cancelled in time, and a collective never. */
    if (cancels && call && recorder.chunk->operations[call->operation].kind == CALL_RECEIVES)
        recorder_uncount(call, NULL);
    recorder_leave(call, CALL_FINISHED, NULL);
    if (!cancels)
        requests_unprepare(handle);
    return proceed(invocation);
}

static bool has_finished(const struct invocation *invocation, int index) {
    const struct function *function = invocation->function;
    if (function->output == NO)
        return true;
    int output = *(const int *)invocation->arguments[function->output];
    if (function->role == ROLE_TESTS_ALL)
        return output;
    if (function->role == ROLE_WAITS || function->role == ROLE_TESTS_ANY)
        return output == index;
    const int *indices = (const int *)invocation->arguments[function->output + 1];
    for (int i = 0; i < output; i++)
        if (indices[i] == index)
            return true;
    return false;
}

static int record_wait(struct invocation *invocation) {
    bool polls = invocation->function->role >= ROLE_TESTS_ALL;
    struct {
        struct recorded_call *call;
        int index;
    } awaited[AWAITED_COUNT_MAX];
    size_t count = 0;
    uint64_t ticks = recorder_ticks();
    if (polls)
        note_poll(ticks);
    for (int i = 0, end = request_count(invocation); i < end && count < AWAITED_COUNT_MAX; i++) {
        awaited[count].index = i;
        awaited[count].call = requests_take(request_at(invocation, i));
        recorder_await(awaited[count].call, polls ? CALL_POLLED : CALL_AWAITED, ticks);
        count += awaited[count].call != NULL;
    }
    if (!polls)
        invocation->calls[0] = recorder_begin(&(struct new_call){.ticks = ticks,
                                                                 .operation = invocation->operation,
                                                                 .state = CALL_AWAITED,
                                                                 .bytes = UNKNOWN_SIZE,
                                                                 .peer = -1,
                                                                 .tag = -1});
    int result = proceed(invocation);
    ticks = polls ? ticks : ticks_since(ticks);
    for (size_t i = 0; i < count; i++) {
        if (result != 0 || has_finished(invocation, awaited[i].index)) {
            recorder_finish(awaited[i].call, result ? CALL_FAILED : CALL_FINISHED, ticks);
            continue;
        }
        if (!polls)
            recorder_leave(awaited[i].call, CALL_POSTED, NULL);
        requests_put(request_at(invocation, awaited[i].index), awaited[i].call);
    }
    if (!polls)
        recorder_finish(invocation->calls[0], result ? CALL_FAILED : CALL_FINISHED, ticks);
    return result;
}

static inline int record(struct invocation *invocation) {
    const struct function *function = invocation->function;
    switch (function->role) {
    case ROLE_INITIALIZES:
        return proceed(invocation);
    case ROLE_CREATES:
    case ROLE_CREATES_APART:
    case ROLE_SYNCHRONIZES:
        return record_blocking(invocation);
    case ROLE_POLLS_FOR_MESSAGE:
    case ROLE_POLLS_AND_TAKES:
        return record_probe(invocation);
    case ROLE_STARTS:
        return record_start(invocation);
    case ROLE_FREES:
    case ROLE_CANCELS:
        return record_giving_up(invocation);
    default:
        return function->role >= ROLE_WAITS ? record_wait(invocation)
               : function->output == NO     ? record_blocking(invocation)
                                            : record_request(invocation);
    }
}

static inline int intercept(enum function_number number, mpi_function *next,
                            const word arguments[ARGUMENT_COUNT_MAX]) {
    struct recorded_call *calls[2] = {0};
    struct invocation invocation = {.calls = calls,
                                    .function = &functions[number].function,
                                    .is_large = functions[number].is_large,
                                    .next = next,
                                    .arguments = arguments};
    /* After a longjmp() out of MPI, `current` is of a frame that has gone, and so no higher. */
    if ((word)current > (word)calls)
        return pass_on(next, arguments);
    current = calls;
    bool initializes = invocation.function->role == ROLE_INITIALIZES;
    if (__builtin_expect(!load_acquire(&is_settled) && !initializes, 0))
        start();
    invocation.operation = operations[number];
    int result = is_recording && recorder.chunk ? record(&invocation) : proceed(&invocation);
    if (initializes)
        start();
    current = NULL;
    return result;
}

/* A copy for each function, in which its row is a constant, is a third faster than a shared one. */
#define DEFINE_INTERCEPTOR(symbol, ...)                                                          \
    __attribute__((flatten)) int intercept_##symbol(mpi_function *next, const word *arguments) { \
        return intercept(FUNCTION_##symbol, next, arguments);                                    \
    }
EACH_FUNCTION(DEFINE_INTERCEPTOR)
