/* cmocka, and what every test adds to it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

#define skip_unless(condition, why)              \
    do {                                         \
        if (!(condition)) {                      \
            print_message("skipped: %s\n", why); \
            skip();                              \
        }                                        \
    } while (0)

#define assert_search(text, part, found, complaint)                   \
    do {                                                              \
        const char *text_ = (text);                                   \
        const char *part_ = (part);                                   \
        if ((strstr(text_, part_) != NULL) != (found))                \
            fail_msg("\"%s\" " complaint ":\n%.3000s", part_, text_); \
    } while (0)

#define assert_contains(text, part) assert_search(text, part, 1, "is not in")
#define assert_lacks(text, part) assert_search(text, part, 0, "should not be in")

/* xorshift64*, so that a seed gives the same numbers everywhere. */
static inline uint64_t next_random(uint64_t *seed) {
    *seed ^= *seed >> 12;
    *seed ^= *seed << 25;
    *seed ^= *seed >> 27;
    return *seed * UINT64_C(0x2545f4914f6cdd1d);
}

static inline size_t random_below(uint64_t *seed, size_t bound) {
    return (size_t)(next_random(seed) >> 16) % bound;
}
