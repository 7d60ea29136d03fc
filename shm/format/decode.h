/* Turns a format and a record's arguments into text. Both are untrusted. */
#pragma once

#include "shm/base/text.h"

/* Appends to `out`. Returns 0, or -EBADMSG if the arguments do not fit the format. */
int decode_message(struct text *out, const char *format, const void *arguments, size_t size);
