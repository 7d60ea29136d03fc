/* A library that logs, and crashes inside an inlined function. */
#define AFTERLOG_COMPONENT "kernel"
#include <afterlog.h>

int kernel_log(int value);
int kernel_sum(const int *values, int count);

__attribute__((always_inline)) static inline int element(const volatile int *values, int index) {
    return values[index] * index; /* line: element */
}

__attribute__((noinline)) static int sum_of(const int *values, int count) {
    int sum = 0;
    for (int i = 1; i < count; i++)
        sum += element(values, i); /* line: sum */
    return sum;
}

int kernel_sum(const int *values, int count) {
    return sum_of(values, count) + 1;
}

int kernel_log(int value) {
    AFTERLOG_INFO("the plug-in got %d and %s", value, "a string");
    return value;
}
