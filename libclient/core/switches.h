/* Reads a variable that turns something on or off. */
#pragma once

#include <strings.h>

#include "shm/base/util.h"

/* 1 for on, 0 for off, and -1 for neither. */
static inline int switch_parse(const char *value) {
    static const char *const words[] = {"off", "on", "0", "1", "no", "yes", "false", "true"};
    for (int i = 0; i < (int)ARRAY_SIZE(words); i++)
        if (strcasecmp(value, words[i]) == 0)
            return i % 2;
    return -1;
}
