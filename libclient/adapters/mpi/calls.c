/*
 * Stands in front of the blocking MPI calls, and notes each in the segment. Every argument is an
 * int or a pointer, and is passed on as a word, so under another kind of MPI this does no harm.
 */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libclient/adapters/lists.h"
#include "libclient/adapters/lookup.h"
#include "libclient/adapters/mpi/communicators.h"
#include "libclient/adapters/mpi/library.h"

#define EXPORTED __attribute__((visibility("default")))
#define EXIT_UNRESOLVED 127

typedef uintptr_t word;

static struct mpi_chunk *chunk; /* NULL: calls are only passed on */
static enum tick_source tick_source;
static bool is_settled;
static unsigned thread_count; /* that have made a call */
static __thread pid_t own_tid __attribute__((tls_model("initial-exec")));

static void forget_parent(void) {
    chunk = NULL;
}

/* A call may come before MPI_Init, or be the first that we see of a program in Fortran. */
static void start(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static __typeof__(afterlog_mpi_v1) *take_chunk;
    int saved_errno = errno;
    pthread_mutex_lock(&lock);
    /* Looked up once: a program that uses only MPI sessions comes here at every call. */
    if (!is_settled && !take_chunk) {
        take_chunk = lookup_first("afterlog_mpi_v1");
        take_chunk = take_chunk && library_open() ? take_chunk : NULL;
    }
    if (!is_settled && (!take_chunk || library_is_initialized())) {
        struct mpi_chunk *taken = take_chunk ? take_chunk(&tick_source) : NULL;
        if (taken) {
            communicators_start(taken);
            pthread_atfork(NULL, NULL, forget_parent);
            chunk = taken;
        }
        /* Pairs with the acquire in is_recording(), and covers all of the above. */
        store_release(&is_settled, true);
    }
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
}

static inline bool is_recording(void) {
    if (__builtin_expect(!load_acquire(&is_settled), 0))
        start();
    return chunk;
}

/* By its MPI_ name, so that a profiler behind us still sees the call. */
__attribute__((cold)) static void *find_next(void **cached, const char *name) {
    void *function = lookup_next(name);
    if (!function) {
        dprintf(STDERR_FILENO, "afterlog: no MPI library has %s; run without --mpi\n", name);
        _exit(EXIT_UNRESOLVED);
    }
    store_relaxed(cached, function);
    return function;
}

static inline void *next_function(void **cached, const char *name) {
    void *function = load_relaxed(cached);
    return function ? function : find_next(cached, name);
}

struct shape {
    enum call_number number;
    enum call_kind kind;
    int count, communicator, rank, tag;
};

struct entered {
    struct recorded_call *call;
    uint64_t ticks;
    struct known_communicator *communicator;
};

/* A locked instruction is a quarter of the cost, and most ranks call MPI from one thread. */
static inline struct recorded_call *take_slot(void) {
    uint64_t count = load_relaxed(&chunk->call_count) + 1;
    if (load_relaxed(&thread_count) > 1)
        count = add_relaxed(&chunk->call_count, 1);
    else
        store_relaxed(&chunk->call_count, count);
    return &chunk->calls[count % RECORDED_CALL_COUNT];
}

/* MPI lets only one thread at a time be in a communicator's collectives. */
static inline void count_collective(struct known_communicator *communicator,
                                    struct recorded_call *call) {
    call->sequence = ++communicator->sequence;
    /* The two sides of an intercommunicator name the root differently. */
    call->rank = communicator->is_inter ? -1 : call->rank;
    communicator->shared->recent[call->sequence % RECENT_COLLECTIVE_COUNT] =
        (struct collective){call->number, call->rank};
    store_release(&communicator->shared->sequence, call->sequence);
}

__attribute__((always_inline)) static inline struct entered enter(struct shape shape,
                                                                  const word *arguments) {
    if (!is_recording())
        return (struct entered){0};
    if (!own_tid && add_relaxed(&thread_count, 1))
        own_tid = (pid_t)syscall(SYS_gettid);
    struct known_communicator *communicator =
        shape.kind == CALL_FINALIZES ? communicator_find(library_world())
        : shape.communicator == NO_ARGUMENT
            ? NULL
            : communicator_find(library_handle(arguments[shape.communicator]));
    struct recorded_call call = {
        .communicator = communicator ? communicator->id : 0,
        .rank = communicator && shape.rank != NO_ARGUMENT
                    ? communicator_world_rank(communicator, (int)arguments[shape.rank])
                    : -1,
        .tag = shape.tag == NO_ARGUMENT ? -1 : (int)arguments[shape.tag],
        .tid = own_tid,
        .number = shape.number};
    struct recorded_call *slot = take_slot();
    uint64_t ticks = clock_ticks(tick_source);
    if (communicator && shape.tag == NO_ARGUMENT) {
        count_collective(communicator, &call);
        communicator->shared->used_ticks = ticks;
    }
    /* Field by field: a copy of the whole would wait for the stores that made it. */
    store_relaxed(&slot->ticks, 0);
    /* Pairs with the fence in read_call(): a copy that saw a new field sees other ticks. */
    fence_release();
    store_relaxed(&slot->communicator, call.communicator);
    store_relaxed(&slot->sequence, call.sequence);
    store_relaxed(&slot->rank, call.rank);
    store_relaxed(&slot->tag, call.tag);
    store_relaxed(&slot->tid, call.tid);
    store_relaxed(&slot->number, call.number);
    store_relaxed(&slot->has_returned, false);
    /* Pairs with the acquire in read_call(), and covers the fields. */
    store_release(&slot->ticks, ticks);
    return (struct entered){slot, ticks, communicator};
}

__attribute__((always_inline)) static inline int leave(struct shape shape, const word *arguments,
                                                       struct entered entered, int result) {
    /* Other threads' calls may have taken the slot meanwhile. */
    if (entered.call && load_relaxed(&entered.call->ticks) == entered.ticks)
        store_relaxed(&entered.call->has_returned, true);
    if (shape.kind == CALL_CREATES && entered.communicator && result == 0)
        communicator_add_child(entered.communicator, library_handle_at(arguments[shape.count - 1]));
    return result;
}

#pragma GCC diagnostic ignored "-Wstrict-prototypes" /* MPI_Finalize() */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#define CALL_NEXT(name, count) \
    ((__typeof__(MPI_##name) *)next_function(&next, "MPI_" #name))(LIST_##count())

#define DEFINE_WRAPPER(name, kind, count, communicator, rank, tag)                      \
    EXPORTED int MPI_##name(LIST_##count(word)) {                                       \
        static void *next;                                                              \
        const struct shape shape = {CALL_##name, kind, count, communicator, rank, tag}; \
        const word arguments[(count) + 1] = {LIST_##count()};                           \
        struct entered entered = enter(shape, arguments);                               \
        return leave(shape, arguments, entered, CALL_NEXT(name, count));                \
    }
EACH_MPI_CALL(DEFINE_WRAPPER)

/* This call is noted so that a rank that has made no other shows as such. */
#define DEFINE_INITIALIZER(name, count)           \
    EXPORTED int MPI_##name(LIST_##count(word)) { \
        static void *next;                        \
        int result = CALL_NEXT(name, count);      \
        is_recording();                           \
        return result;                            \
    }
DEFINE_INITIALIZER(Init, 2)
DEFINE_INITIALIZER(Init_thread, 4)
