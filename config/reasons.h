/* Why an incident was saved, by the names that settings and incidents use. */
#pragma once

enum reason {
    REASON_NONE = -1,
    REASON_CRASH,
    REASON_TERMINATED,
    REASON_KILLED,
    REASON_OOM,
    REASON_EXIT,
    REASON_ERROR,
    REASON_HANG,
    REASON_REQUEST,
    REASON_PEER,
    REASON_UNKNOWN,
    REASON_STALL,
    REASON_COUNT,
};

extern const char *const reason_names[REASON_COUNT];

/* In any letter case. Returns the reason or -EINVAL. */
int reason_parse(const char *name);
