/* Keeps our libraries in the LD_PRELOAD of a child whose script has put others in their place. */
#pragma once

#include <stddef.h>

void inheritance_start(void);

/* These are async-signal-safe. The words of stack that an amended environment needs, or 1. */
size_t inheritance_room(char *const *environment);
/* Returns `environment`, or its amended copy in `room`. */
char *const *inheritance_amend(char *const *environment, char **room, size_t words);
