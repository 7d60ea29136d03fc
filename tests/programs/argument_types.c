/* Compiled as C and as C++: prints what each record's message must be, then fails. */
#include <afterlog.h>
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <wchar.h>

/* The first call registers the site, and the second takes the inline path if there is one. */
#define BOTH(...)                             \
    for (int round = 0; round < 2; round++) { \
        errno = ENOENT;                       \
        AFTERLOG_DEBUG(__VA_ARGS__);          \
        printf(__VA_ARGS__);                  \
        putchar('\n');                        \
    }

enum colour {
    RED,
    GREEN
};

struct flags {
    unsigned narrow : 3;
    int negative : 5;
};

int main(int argc, char **argv) {
    struct flags flags = {5, -3};
    char array[8] = "array";
    const char unterminated[3] = {'a', 'b', 'c'};
    const char *absent = argc > 5 ? argv[5] : NULL;
    const char *volatile maybe = absent;
    enum colour colour = GREEN;
    bool yes = argc > 0;
    short small = -7;
    unsigned char byte = 200;
    float single = 0.25F;
    size_t size = SIZE_MAX;
    int64_t lowest = INT64_MIN;
    void *pointer = array;

    BOTH("no arguments, 100%%")
    BOTH("%d %d %hd %hhu %c %u %d", colour, yes, small, byte, 'x', flags.narrow, flags.negative)
    BOTH("%zu %ld %llx %p", size, lowest, 0x123456789abcdefULL, pointer)
    BOTH("%s|%-8s|%8s|%s|%s", array, "left", argv[0], "", maybe)
    BOTH("%s %s", "exactly sixteen.", "a string that is well over forty-seven characters long")
    BOTH("%.3s %.*s", unterminated, 2, unterminated)
    BOTH("%Lf %ls", 1.5L, L"wide")
    BOTH("%d %s %d %s %d %d %d %d %d %d %d %d %d %d %d %ld", 1, "2", 3, "4", 5, 6, 7, 8, 9, 10, 11,
         12, 13, 14, 15, 16L)
    BOTH("%d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %s", 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11,
         12, 13, 14, 15, 16, 17, "18")
    BOTH("%f %*.*e", single, 12, 2, 1234.5)
#ifdef WITH_EXTENSIONS
    BOTH("%p", array)
    BOTH("%2$s %1$d %m", 1, "two")
#endif
    return 1;
}
