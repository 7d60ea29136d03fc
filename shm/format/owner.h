/*
 * Whether a segment's process still runs. The owner holds a lock that lasts exactly as long as its
 * address space, so the answer needs no pid and is right across exec, pid reuse and namespaces.
 * Async-signal-safe.
 */
#pragma once

#include <stdbool.h>

/* `fd` is a description of the segment that is shared with nobody; the caller then closes it. */
int segment_take_ownership(int fd);
bool segment_has_owner(int fd);
