/*
 * Keeps a client's incidents in memory until they are stored. What was copied from a running
 * process cannot be copied again, so it must outlast a store that fails and a worker that is
 * killed. The spool is a memfd that the main loop holds and never reads. It is empty when all is
 * stored.
 */
#pragma once

#include <sys/types.h>

#include "collectord/store/draft.h"
#include "collectord/worker/notice.h"

/* These return the place of an entry, which is the caller's until it ends, or else -1. */
off_t spool_add(int fd, const struct draft *draft, const struct notice *notice);
/* The oldest that no other worker has. The draft lacks its summary if the entry is damaged. */
off_t spool_take(int fd, struct draft *draft, struct notice *notice);

void spool_remove(int fd, off_t place);
