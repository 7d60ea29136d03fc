/* The main file and its drop-ins. */
#pragma once

#include "config/keys.h"

/* For whoever wants to know where the settings came from. */
struct load_trace {
    config_remark *remark;
    struct origin {
        char path[PATH_MAX];
        int line;
    } origins[CONFIG_KEY_COUNT_MAX]; /* by index in config_keys */
};

/* As config_load(). `trace` may be NULL. */
int config_load_traced(struct config *config, const char *path, struct load_trace *trace,
                       struct text *error);
