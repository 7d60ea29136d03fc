/* Values that several verbs take or print. Each says what is wrong when it returns false. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

bool option_count(const char *option, const char *text, uint64_t *count);
bool expect_one_pid(char **arguments, pid_t *pid);
bool expect_no_arguments(char **arguments);
