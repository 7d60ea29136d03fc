/* The calls that steer the recorder at run time. */
#include <errno.h>

#include "libclient/core/guard.h"
#include "libclient/core/process.h"
#include "libclient/core/segment_writer.h"
#include "libclient/core/settings.h"
#include "libclient/log/coarse_clock.h"
#include "shm/base/util.h"

void afterlog_clear(void) {
    struct segment_header *header = segment_header();
    if (!header)
        return;
    /* A slow counter may not have moved since the last record. */
    uint64_t called = clock_ticks(settings.clock);
    uint64_t now;
    while ((now = clock_ticks(settings.clock)) == called)
        continue;
    store_relaxed(&header->cleared_before_ticks, now);
    coarse_clock_renew();
}

int afterlog_set_level(enum afterlog_threshold threshold, int level) {
    if ((size_t)threshold >= ARRAY_SIZE(settings.levels) || level < LEVEL_TRACE ||
        level > LEVEL_OFF)
        return -EINVAL;
    process_start();
    struct guard guard;
    if (!guard_lock(&guard))
        return -EBUSY;
    settings_set_level(threshold, level);
    guard_unlock(&guard);
    return 0;
}

int afterlog_get_level(enum afterlog_threshold threshold) {
    if ((size_t)threshold >= ARRAY_SIZE(settings.levels))
        return -EINVAL;
    process_start();
    return load_relaxed(&settings.levels[threshold]);
}
