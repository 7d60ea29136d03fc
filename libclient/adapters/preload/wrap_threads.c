/* Gives every new thread a signal stack, so that the handler can run after its own has overflowed.
 */
#include "libclient/adapters/preload/next.h"
#include "libclient/adapters/preload/preload.h"
#include "libclient/adapters/preload/streams.h"
#include "libclient/thread.h"

/* Threads that are created and have yet to run. Not malloc(), which gives each thread an arena. */
#define LAUNCHES_MAX 1024

struct launch {
    void *(*function)(void *); /* NULL: free */
    void *argument;
};

static struct launch launches[LAUNCHES_MAX];

int wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                        void *(*function)(void *), void *argument) WRAPPER(pthread_create);

static void *begin_thread(void *slot) {
    struct launch launch = *(struct launch *)slot;
    /* Pairs with the swap in claim(): the slot has been read. */
    store_release(&((struct launch *)slot)->function, NULL);
    thread_prepare();
    return launch.function(launch.argument);
}

static struct launch *claim(void *(*function)(void *)) {
    for (struct launch *slot = launches; slot < launches + LAUNCHES_MAX; slot++)
        if (!load_relaxed(&slot->function) && swap_if(&slot->function, NULL, function))
            return slot;
    return NULL;
}

int wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                        void *(*function)(void *), void *argument) {
    streams_catch_up();
    store_relaxed(&preload_has_threads, true);
    struct launch *slot = preload_is_on && function ? claim(function) : NULL;
    if (!slot)
        return NEXT(pthread_create)(thread, attributes, function, argument);
    slot->argument = argument;
    int error = NEXT(pthread_create)(thread, attributes, begin_thread, slot);
    if (error)
        store_relaxed(&slot->function, NULL);
    return error;
}
