/*
 * Which launches no synchronization has covered yet. They are kept apart from the rings, where a
 * program that polls for a stuck kernel would soon overwrite them.
 */
#pragma once

#include "shm/format/trace.h"

uint64_t launches_take_number(void);
void launches_add(const struct trace_launch *launch);
void launches_withdraw(uint64_t number);
void launches_complete(uint64_t number, int result, uint64_t ticks);
void launches_sync(int device, uint64_t stream, uint64_t last_launch, uint64_t ticks);
