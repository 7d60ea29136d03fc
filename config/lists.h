/* Values that are names with blanks or commas between them. */
#pragma once

#include "shm/base/text.h"
#include "shm/job/environment.h"

/* `none` or `off`, in any letter case. */
bool means_none(const char *value);

/* If these return false, `problem` says why. */
bool parse_reasons(const char *value, uint32_t *bits, struct text *problem);
bool parse_environment_list(const char *value, char list[ENVIRONMENT_LIST_SIZE],
                            struct text *problem);

void text_append_reasons(struct text *text, uint32_t bits);
