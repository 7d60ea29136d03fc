/* A command that is run without a shell: words, each ended by NUL, then an empty one. */
#pragma once

#include <limits.h>

#include "shm/base/text.h"

/* `line` may end in a comment. Returns NULL, or what is wrong. */
const char *parse_command(const char *line, char words[PATH_MAX]);

/* In single quotes, so that a shell reads it as one word. */
void text_append_quoted(struct text *text, const char *word);
void text_append_command(struct text *text, const char *words);
