#include "collectord/base/parallel.h"

#include <pthread.h>

#include "shm/base/util.h"

/* Whatever the number of cores, since they also wait for the disk. */
#define THREADS_MAX 4
#define ITEMS_PER_THREAD 256

struct loop {
    size_t count;
    size_t taken;
    void (*work)(void *context, size_t index);
    void *context;
};

static void *work_until_done(void *context) {
    struct loop *loop = context;
    /* The count only shares out the work; pthread_join() publishes the results. */
    for (size_t taken; (taken = add_relaxed(&loop->taken, 1)) <= loop->count;)
        loop->work(loop->context, taken - 1);
    return NULL;
}

void parallel_for(size_t count, void (*work)(void *context, size_t index), void *context) {
    struct loop loop = {count, 0, work, context};
    pthread_t helpers[THREADS_MAX - 1];
    size_t started = 0;
    while (started < min_size(ARRAY_SIZE(helpers), count / ITEMS_PER_THREAD) &&
           pthread_create(&helpers[started], NULL, work_until_done, &loop) == 0)
        started++;
    work_until_done(&loop);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
}
