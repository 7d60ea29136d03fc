#include "collectord/model/reason.h"

static const struct reason_traits traits[REASON_COUNT] = {
    /* is_end, is_routine, severity, weight */
    [REASON_CRASH] = {true, false, SEVERITY_FAILED, 8},
    [REASON_OOM] = {true, false, SEVERITY_FAILED, 7},
    [REASON_KILLED] = {true, false, SEVERITY_FAILED, 6},
    [REASON_HANG] = {false, false, SEVERITY_FAILED, 5},
    [REASON_EXIT] = {true, false, SEVERITY_FAILED, 4},
    [REASON_TERMINATED] = {true, false, SEVERITY_STOPPED, 3},
    [REASON_UNKNOWN] = {true, false, SEVERITY_STOPPED, 2},
    [REASON_ERROR] = {false, true, SEVERITY_HARMLESS, 1},
    [REASON_REQUEST] = {false, true, SEVERITY_HARMLESS, 0},
    [REASON_STALL] = {false, true, SEVERITY_HARMLESS, 0},
    [REASON_PEER] = {false, false, SEVERITY_PEER, 0},
};

const struct reason_traits *reason_traits(enum reason reason) {
    return &traits[reason == REASON_NONE ? REASON_UNKNOWN : reason];
}
