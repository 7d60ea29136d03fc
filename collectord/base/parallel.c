#include "collectord/base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>

#include "shm/base/clock.h"
#include "shm/base/util.h"

/* Work that is over sooner is not worth a thread. */
#define ALONE_NS (2 * NS_PER_MS)
/* A login node has many cores, and many users. */
#define COMPUTING_THREADS_MAX 8
#define WAITING_THREADS 32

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

static long count_waits(void) {
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

/* The first items show whether the work waits for a disk or a file server. */
static size_t begin_alone(struct loop *loop) {
    long waits = count_waits();
    int64_t until_ns = clock_ns(CLOCK_MONOTONIC) + ALONE_NS;
    while (loop->taken < loop->count && clock_ns(CLOCK_MONOTONIC) < until_ns)
        loop->work(loop->context, loop->taken++);
    cpu_set_t cores;
    return count_waits() > waits ? WAITING_THREADS
           : sched_getaffinity(0, sizeof cores, &cores) < 0
               ? COMPUTING_THREADS_MAX
               : min_size((size_t)CPU_COUNT(&cores), COMPUTING_THREADS_MAX);
}

void parallel_for(size_t count, void (*work)(void *context, size_t index), void *context) {
    struct loop loop = {count, 0, work, context};
    size_t wanted = begin_alone(&loop);
    wanted = min_size(wanted, count - loop.taken);
    pthread_t helpers[WAITING_THREADS];
    size_t started = 0;
    while (started + 1 < wanted &&
           pthread_create(&helpers[started], NULL, work_until_done, &loop) == 0)
        started++;
    work_until_done(&loop);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
}
