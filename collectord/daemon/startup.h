/* What both programs do with their command line and standard descriptors. */
#pragma once

#include <getopt.h>

#define EXIT_USAGE 2

/* getopt_long(), which returns '?' after one line on what is wrong. `letters` includes ':' first.
 */
int next_option(int argc, char **argv, const char *letters, const struct option *options);

/* So that no file of ours lands on 0, 1 or 2. What it opens is closed again by exec. */
void fill_standard_descriptors(void);
