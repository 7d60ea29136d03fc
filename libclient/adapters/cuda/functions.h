/* The functions of the runtime and the driver, by the names that a programmer writes. */
#pragma once

#include "libclient/adapters/cuda/nvidia.h"

/* No CUPTI has ids past this. */
#define FUNCTION_ID_COUNT 2048

enum function_trait {
    TRAIT_NONE,
    TRAIT_GETTER,      /* frequent; its error is an answer, or repeats an earlier call's */
    TRAIT_NO_STATUS,   /* a getter that returns something else than an error code */
    TRAIT_POLL,        /* a stuck program goes on calling it, so it must not look like progress */
    TRAIT_ENDS_CONTEXT /* and with it, CUPTI's records of it */
};

struct function {
    const char *name;
    enum function_trait trait;
};

/* `symbol` is CUPTI's name, such as cuMemcpyHtoD_v2_ptds. */
enum function_trait function_trait_of(const char *symbol);
struct function function_of(CUpti_CallbackDomain domain, CUpti_CallbackId id, const char *symbol);
