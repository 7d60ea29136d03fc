#include "collectord/model/reason.h"

static const struct reason_traits traits[REASON_COUNT] = {
    /* is_end, is_routine, severity, weight, suspicion */
    [REASON_CRASH] = {true, false, SEVERITY_FAILED, 8, SUSPICION_FAULT},
    [REASON_OOM] = {true, false, SEVERITY_FAILED, 7, SUSPICION_FAULT},
    [REASON_KILLED] = {true, false, SEVERITY_FAILED, 6, SUSPICION_VANISHED},
    [REASON_HANG] = {false, false, SEVERITY_FAILED, 5, SUSPICION_NONE},
    [REASON_EXIT] = {true, false, SEVERITY_FAILED, 4, SUSPICION_GAVE_UP},
    [REASON_TERMINATED] = {true, false, SEVERITY_STOPPED, 3, SUSPICION_TERMINATED},
    [REASON_UNKNOWN] = {true, false, SEVERITY_STOPPED, 2, SUSPICION_VANISHED},
    [REASON_ERROR] = {false, true, SEVERITY_HARMLESS, 1, SUSPICION_NONE},
    [REASON_REQUEST] = {false, true, SEVERITY_HARMLESS, 0, SUSPICION_NONE},
    [REASON_PEER] = {false, false, SEVERITY_PEER, 0, SUSPICION_NONE},
};

const struct reason_traits *reason_traits(enum reason reason) {
    return &traits[reason == REASON_NONE ? REASON_UNKNOWN : reason];
}
