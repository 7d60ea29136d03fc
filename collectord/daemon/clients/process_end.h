/* Finds out how a process that is not our child ended. */
#pragma once

#include <sys/types.h>

#include "collectord/worker/death.h"

/* Leaves it in the segment, in case this collector does not live to store the incident. */
void death_note(const struct death *death, int segment_fd);

/* For a process that has ended. `pidfd` may be -1. Returns a wait status, or -1. */
int death_wait_status(int pidfd, pid_t pid, uint64_t start_ticks);

/* A descriptor for the process at the other end of `socket` (may be -1), else for `pid`, or -1. */
int pidfd_for(int socket, pid_t pid);
bool pidfd_has_ended(int pidfd);
/* False only if they are known to differ. */
bool pidfd_may_be_same(int a, int b);
