/* A process that becomes a rank while it runs, by joining torch.distributed. */
#pragma once

#include "shm/job/launch.h"

/*
 * Makes the process its rank's main one, and tells the collector and its later children. False if
 * the world makes it no rank. Calls setenv(), so it is for where the program could call that.
 */
bool membership_join(const struct torch_world *world);
/* Does nothing unless it has joined. */
void membership_leave(void);
