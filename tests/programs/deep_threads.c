/*
 * Crashes with many threads that are deep in functions whose names are as long as C++ makes them.
 * Usage: deep_threads THREADS equal|different
 */
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEPTH 310

#define JOIN_NOW(a, b) a##b
#define JOIN(a, b) JOIN_NOW(a, b)
#define TWICE(a) JOIN(a, a)
#define LONG_NAME(start) \
    JOIN(start, TWICE(TWICE(TWICE(TWICE(TWICE(TWICE(_of_a_template_with_its_arguments)))))))
#define LEFT LONG_NAME(left)
#define RIGHT LONG_NAME(right)

static pthread_barrier_t all_are_deep;

static void RIGHT(int depth, uintptr_t path);

/* The bits of `path` choose the calls, so each number gives a stack of its own. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void LEFT(int depth, uintptr_t path) {
    if (depth < DEPTH) {
        (path & 1 ? RIGHT : LEFT)(depth + 1, path >> 1);
        return;
    }
    pthread_barrier_wait(&all_are_deep);
    pause();
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void RIGHT(int depth, uintptr_t path) {
    (path & 1 ? RIGHT : LEFT)(depth + 1, path >> 1);
}

static void *descend(void *path) {
    LEFT(0, (uintptr_t)path);
    return NULL;
}

int main(int argc, char **argv) {
    if (argc != 3)
        return EXIT_FAILURE;
    unsigned count = (unsigned)strtoul(argv[1], NULL, 10);
    pthread_barrier_init(&all_are_deep, NULL, count + 1);
    for (uintptr_t i = 0; i < count; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, descend, strcmp(argv[2], "equal") ? (void *)i : NULL))
            return EXIT_FAILURE;
    }
    pthread_barrier_wait(&all_are_deep);
    raise(SIGSEGV);
}
