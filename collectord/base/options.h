/* What both programs do with their command line, settings and standard descriptors. */
#pragma once

#include <getopt.h>

#include "config/config.h"

#define EXIT_USAGE 2

/* getopt_long(), which returns '?' after one line on what is wrong. `letters` includes ':' first.
 */
int next_option(int argc, char **argv, const char *letters, const struct option *options);

/* config_load(), which on failure says `preface` and what is wrong. */
bool load_settings(struct config *config, const char *path, const char *preface);

/* So that no file of ours lands on 0, 1 or 2. What it opens is closed again by exec. */
void fill_standard_descriptors(void);
