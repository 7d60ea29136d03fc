#include "libclient/adapters/cuda/helper.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "libclient/adapters/cuda/activity.h"
#include "libclient/adapters/cuda/driver.h"
#include "libclient/adapters/cuda/notice.h"
#include "shm/base/util.h"

#define TICK_MS 250
#define TIMEOUT_MS 3000

struct request {
    bool flushes;
    bool is_forced;
    bool ends;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed;
static struct request wanted;
static uint64_t asked;
static uint64_t answered;
static bool is_gone; /* ended, or stuck for now: nobody waits for it */
static pid_t owner;  /* a child of fork() has neither the thread nor a lock that it can trust */
static __thread bool is_helper;

static struct timespec after_ms(long ms) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    long ns = time.tv_nsec + ms % 1000 * 1000000;
    return (struct timespec){time.tv_sec + ms / 1000 + ns / 1000000000, ns % 1000000000};
}

static void *serve(void *unused) {
    is_helper = true;
    pthread_setname_np(pthread_self(), "afterlog-cuda");
    pthread_mutex_lock(&lock);
    for (struct request request = {0}; !request.ends;) {
        uint64_t number = asked;
        request = wanted;
        wanted = (struct request){0};
        pthread_mutex_unlock(&lock);
        driver_catch_up();
        if (request.flushes)
            activity_flush(request.is_forced);
        else
            activity_tick();
        pthread_mutex_lock(&lock);
        answered = number;
        is_gone = request.ends;
        pthread_cond_broadcast(&changed);
        struct timespec tick = after_ms(TICK_MS);
        while (!request.ends && asked == answered &&
               !pthread_cond_timedwait(&changed, &lock, &tick))
            continue;
    }
    pthread_mutex_unlock(&lock);
    return unused;
}

static void ask(struct request request) {
    if (getpid() != load_acquire(&owner))
        return;
    /* No CUDA call is a point of cancellation. */
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&lock);
    wanted.flushes |= request.flushes;
    wanted.is_forced |= request.is_forced;
    wanted.ends |= request.ends;
    uint64_t number = ++asked;
    pthread_cond_broadcast(&changed);
    struct timespec deadline = after_ms(TIMEOUT_MS);
    while (request.flushes && answered < number && !is_gone)
        is_gone |= pthread_cond_timedwait(&changed, &lock, &deadline) != 0;
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(cancel_state, NULL);
}

static void finish(void) {
    ask((struct request){.flushes = true, .is_forced = true, .ends = true});
}

void helper_start(void) {
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&changed, &monotonic);
    pthread_condattr_destroy(&monotonic);

    /* The program's signals are not for this thread, but its own faults must reach a handler. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
    sigset_t blocked;
    sigset_t previous;
    sigfillset(&blocked);
    for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, serve, NULL);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (error) {
        notice("CUDA is traced only in part: cannot start a thread: %s", strerror(error));
        return;
    }
    pthread_detach(thread);
    /* Pairs with the acquire in ask(), and covers `changed`. */
    store_release(&owner, getpid());
    /* After CUPTI was loaded and started, so this runs before CUPTI's own handlers. */
    atexit(finish);
}

bool helper_is_this_thread(void) {
    return is_helper;
}

void helper_wake(void) {
    ask((struct request){0});
}

void helper_flush(bool is_last) {
    ask((struct request){.flushes = true, .is_forced = is_last});
}
