/*
 * Keeps a client's incidents in memory until they are stored. What was copied from a running
 * process cannot be copied again, so it must outlast a store that fails and a worker that is
 * killed. The spool is a memfd that the main loop holds and never reads. It is empty when all is
 * stored.
 */
#pragma once

#include "collectord/store/writer.h"
#include "shm/format/names.h"

/* These return the place of an entry, which is the caller's until it ends, or else -1. */
off_t spool_add(int fd, const char *id, const struct incident_files *files);
/* The oldest that no other worker has. */
off_t spool_take(int fd, char id[INCIDENT_ID_SIZE], struct incident_files *files);

void spool_remove(int fd, off_t place);
