/* Gives every new thread a signal stack, so that the handler can run after its own has overflowed.
 */
#include "libclient/adapters/preload/next.h"
#include "libclient/adapters/preload/preload.h"
#include "libclient/adapters/preload/streams.h"
#include "libclient/core/thread.h"
#include "libclient/crash/mpi_state.h"

/* Threads that are created and have yet to run. Not malloc(), which gives each thread an arena. */
#define LAUNCHES_MAX 1024

struct thread_launch {
    void *function; /* NULL: free */
    void *argument;
};

static struct thread_launch launches[LAUNCHES_MAX];

int wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                        void *(*function)(void *), void *argument) WRAPPER(pthread_create);
int wrap_thrd_create(thrd_t *thread, thrd_start_t function, void *argument) WRAPPER(thrd_create);

static struct thread_launch begin(struct thread_launch *slot) {
    struct thread_launch launch = *slot;
    /* Pairs with the swap in claim(): the slot has been read. */
    store_release(&slot->function, NULL);
    thread_prepare();
    return launch;
}

static void *begin_thread(void *slot) {
    struct thread_launch launch = begin(slot);
    return ((void *(*)(void *))launch.function)(launch.argument);
}

static int begin_iso_thread(void *slot) {
    struct thread_launch launch = begin(slot);
    return ((thrd_start_t)launch.function)(launch.argument);
}

/* NULL if the thread is to start without us. */
static struct thread_launch *claim(void *function, void *argument) {
    streams_catch_up();
    store_relaxed(&preload_has_threads, true);
    if (!preload_is_on || !function)
        return NULL;
    mpi_state_notice_thread(function);
    for (struct thread_launch *slot = launches; slot < launches + LAUNCHES_MAX; slot++)
        if (!load_relaxed(&slot->function) && swap_if(&slot->function, NULL, function)) {
            slot->argument = argument;
            return slot;
        }
    return NULL;
}

int wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                        void *(*function)(void *), void *argument) {
    struct thread_launch *slot = claim((void *)function, argument);
    if (!slot)
        return NEXT(pthread_create)(thread, attributes, function, argument);
    int error = NEXT(pthread_create)(thread, attributes, begin_thread, slot);
    if (error)
        store_relaxed(&slot->function, NULL);
    return error;
}

/* glibc's does not go through pthread_create(). */
int wrap_thrd_create(thrd_t *thread, thrd_start_t function, void *argument) {
    struct thread_launch *slot = claim((void *)function, argument);
    if (!slot)
        return NEXT(thrd_create)(thread, function, argument);
    int result = NEXT(thrd_create)(thread, begin_iso_thread, slot);
    if (result != thrd_success)
        store_relaxed(&slot->function, NULL);
    return result;
}
