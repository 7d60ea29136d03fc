/* What the test programs share. Each is a set of scenarios, chosen by the first argument. */
#pragma once

#include <afterlog.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define RECORD_COUNT 1000
/* A scenario's own check has failed. */
#define EXIT_BROKEN 99

#define require(condition)                                                  \
    do {                                                                    \
        if (!(condition)) {                                                 \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
            _exit(EXIT_BROKEN);                                             \
        }                                                                   \
    } while (0)

static int *volatile nowhere;
/* Written after a call, so that the compiler keeps the caller's frame. */
static volatile int returned;
static const char *argument = "";

static inline int number_argument(void) {
    return (int)strtol(argument, NULL, 10);
}

static inline void log_records(void) {
    for (int i = 0; i < RECORD_COUNT; i++)
        AFTERLOG_DEBUG("record %d", i);
}

__attribute__((unused)) NOINLINE static void write_nowhere(void) {
    *nowhere = 1; /* line: segv */
}

__attribute__((unused)) NOINLINE static int recurse(int depth) { /* NOLINT(misc-no-recursion) */
    volatile char frame[64] = {(char)depth};
    int result = returned ? 0 : recurse(depth + 1); /* line: recursion */
    return result + frame[0];
}

static inline void say(const char *line) {
    require(write(STDOUT_FILENO, line, strlen(line)) > 0);
}

/* Until the test sends a line or closes our input. */
__attribute__((unused)) NOINLINE static void wait_for_test(void) {
    char byte;
    say("ready\n");
    returned = read(STDIN_FILENO, &byte, 1) < 0;
}

static inline pthread_t spawn(void *(*function)(void *), void *context) {
    pthread_t thread;
    require(pthread_create(&thread, NULL, function, context) == 0);
    return thread;
}

static inline int status_of(pid_t child) {
    int status;
    require(waitpid(child, &status, 0) == child);
    return status;
}

struct scenario {
    const char *name;
    void (*play)(void);
};

#define SCENARIO(function) \
    { #function, function }

#define SCENARIOS(...)                                                             \
    int main(int argc, char **argv) {                                              \
        static const struct scenario scenarios[] = {__VA_ARGS__, {NULL, NULL}};    \
        const struct scenario *scenario = scenarios;                               \
        while (argc > 1 && scenario->name && strcmp(scenario->name, argv[1]) != 0) \
            scenario++;                                                            \
        require(argc > 1 && scenario->name);                                       \
        argument = argc > 2 ? argv[2] : "";                                        \
        scenario->play();                                                          \
        return EXIT_SUCCESS;                                                       \
    }
