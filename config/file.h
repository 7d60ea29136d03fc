/* Reads one INI file. */
#pragma once

#include "config/keys.h"

/* Holds the longest value, however it is quoted, and a comment. */
#define CONFIG_LINE_SIZE (16 * PATH_MAX)

struct key_lines {
    int of[CONFIG_KEY_COUNT_MAX]; /* by index in config_keys; 0: the file does not set it */
};

/* On top of `config`, and says where each key was. It fails as config_load() does. */
int config_file_read(struct config *config, const char *path, struct key_lines *lines,
                     struct text *error);

/* Describes a negative errno, and returns it. */
int config_file_error(struct text *error, const char *path, int result);
