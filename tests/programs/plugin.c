/* A library for `troubles`. With $PLUGIN_CRASHES its constructor crashes. */
#include <stdio.h>
#include <stdlib.h>

void greet(void);
void decode_row(int *row);
void decode(int *row);

void greet(void) {
    puts("hello");
}

__attribute__((noinline)) void decode_row(int *row) {
    *(volatile int *)row = 1; /* line: row */ /* NOLINT(clang-analyzer-core.NullDereference) */
}

void decode(int *row) {
    decode_row(row);
    greet();
}

__attribute__((constructor)) static void start_plugin(void) {
    static int *volatile nowhere;
    if (getenv("PLUGIN_CRASHES"))
        decode(nowhere);
    nowhere = NULL; /* so that this frame stays */
}
