#include "libclient/adapters/preload/error_pattern.h"

#include "libclient/adapters/preload/matcher.h"
#include "libclient/core/console.h"
#include "shm/base/util.h"
#include "shm/format/record.h"
#include "shm/job/launch.h"

static struct matcher *matcher;
bool error_pattern_is_set;

void error_pattern_start(void) {
    const char *source = variable("AFTERLOG_ERROR_ON");
    if (!source)
        return;
    matcher = matcher_new(source);
    error_pattern_is_set = matcher;
    const char *parts[] = {"ignoring AFTERLOG_ERROR_ON=", source,
                           ": expected an extended regular expression, with no back-reference "
                           "and no repetition in the thousands"};
    if (!matcher)
        console_notice(parts, ARRAY_SIZE(parts));
}

bool error_pattern_matches(const char *text, size_t length) {
    return load_relaxed(&error_pattern_is_set) &&
           matcher_search(matcher, text, min_size(length, STRING_LIMIT));
}

void error_pattern_stop(void) {
    store_relaxed(&error_pattern_is_set, false);
}
