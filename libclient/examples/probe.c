/* What `afterlog doctor` crashes. It looks for these two functions in the stacks. */
#include <afterlog.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static pthread_barrier_t both_started;
static int *volatile nowhere;

__attribute__((noinline)) static void *probe_wait(void *unused) {
    pthread_barrier_wait(&both_started);
    while (!nowhere)
        pause();
    return unused;
}

__attribute__((noinline)) static void probe_crash(void) {
    *nowhere = 1;
}

int main(void) {
    /* A limit of 0 would still start a core_pattern program, and 1 does not. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){1, 1});
    pthread_t waiter;
    if (pthread_barrier_init(&both_started, NULL, 2) ||
        pthread_create(&waiter, NULL, probe_wait, NULL))
        return EXIT_FAILURE;
    pthread_barrier_wait(&both_started);
    AFTERLOG_INFO("crashing on purpose, for `afterlog doctor`");
    probe_crash();
    return EXIT_FAILURE;
}
