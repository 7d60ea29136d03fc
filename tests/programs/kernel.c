/* A library that logs, and crashes inside an inlined function. */
#define AFTERLOG_COMPONENT "kernel"
#include <afterlog.h>

int kernel_log(int value);
int kernel_sum(const int *values, int count);

__attribute__((always_inline)) static inline int element(const int *values, int index) {
    return values[index] * index; /* line: element */
}

__attribute__((noinline)) static int sum_of(const int *values, int count) {
    return element(values, count - 1) + count; /* line: sum */
}

int kernel_sum(const int *values, int count) {
    return sum_of(values, count) + 1;
}

int kernel_log(int value) {
    AFTERLOG_INFO("the plug-in got %d and %s", value, "a string");
    return value;
}
