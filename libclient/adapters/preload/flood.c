#include "libclient/adapters/preload/flood.h"

#include "libclient/adapters/preload/error_pattern.h"
#include "shm/base/clock.h"
#include "shm/base/util.h"

/* A line costs about 100 ns, so this is a twentieth of the time. */
#define NS_PER_LINE 2000
#define BURST_LINES 100000
#define KEPT_LINES_MIN 4
/* A call this short counts as one line, and is never cut. */
#define SHORT_SIZE 256

bool flood_is_on;
static int64_t lines_left = BURST_LINES;
static int64_t refilled_ns;

static int64_t refill(void) {
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    int64_t since_ns = load_relaxed(&refilled_ns);
    int64_t left = load_relaxed(&lines_left) + (since_ns ? (now_ns - since_ns) / NS_PER_LINE : 0);
    store_relaxed(&refilled_ns, now_ns);
    return left < BURST_LINES ? left : BURST_LINES;
}

size_t flood_admit(const char *data, size_t size) {
    int64_t left = load_relaxed(&lines_left);
    if (size <= SHORT_SIZE && left > 0 && load_relaxed(&refilled_ns)) {
        store_relaxed(&lines_left, left - 1);
        return 0;
    }
    /* Whoever asks for a pattern wants every line searched. */
    if (load_relaxed(&error_pattern_is_set))
        return 0;
    left = refill();
    int64_t kept = 0;
    const char *end = data + size;
    while (size > SHORT_SIZE && (end = memrchr(data, '\n', (size_t)(end - data))) &&
           (kept < left || kept < KEPT_LINES_MIN))
        kept++;
    size_t left_out = size > SHORT_SIZE && end ? (size_t)(end + 1 - data) : 0;
    left -= kept ? kept : 1;
    store_relaxed(&lines_left, left > 0 ? left : 0);
    store_relaxed(&flood_is_on, left <= 0);
    return left_out;
}

void flood_refill(void) {
    store_relaxed(&lines_left, BURST_LINES);
}
