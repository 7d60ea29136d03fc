/* CUPTI is loaded, not linked: the program may have brought its own, and there must be only one. */
#pragma once

#include <stdbool.h>

#include "libclient/adapters/cuda/nvidia.h"

#define CUPTI_FUNCTIONS(EACH)           \
    EACH(GetVersion);                   \
    EACH(GetResultString);              \
    EACH(Subscribe);                    \
    EACH(Unsubscribe);                  \
    EACH(GetCallbackName);              \
    EACH(EnableCallback);               \
    EACH(GetDeviceId);                  \
    EACH(ActivityEnable);               \
    EACH(ActivityDisable);              \
    EACH(ActivitySetAttribute);         \
    EACH(ActivityRegisterCallbacks);    \
    EACH(ActivityGetNextRecord);        \
    EACH(ActivityGetNumDroppedRecords); \
    EACH(ActivityFlushAll)

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declaration */
#define CUPTI_MEMBER(name) __typeof__(cupti##name) *name
extern struct cupti_functions { CUPTI_FUNCTIONS(CUPTI_MEMBER); } cupti;

/* Says why, if it fails. */
bool cupti_load(void);

/* Of the loaded CUPTI, or NULL. */
void *cupti_symbol(const char *name);
const char *cupti_result_name(CUptiResult result);
