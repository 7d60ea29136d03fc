/* Files without a name, which vanish with their descriptor. */
#pragma once

#include <stdio.h>

/* $TMPDIR, or /tmp. */
const char *temporary_folder(void);
/* Returns a descriptor or a negative errno. */
int temporary_file_open(void);
/* Leaves errno set on failure. */
FILE *temporary_stream_open(void);
