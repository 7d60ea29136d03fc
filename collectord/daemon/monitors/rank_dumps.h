/* Saves ranks with their children, of which a node may have thousands. */
#pragma once

#include "collectord/daemon/state.h"

/* The running processes to save, all of one job. Starts as zeros. */
struct rank_dumps {
    struct rank_process *processes;
    size_t count;
};

void rank_dumps_add(struct rank_dumps *dumps, struct client *client);
/* Queues every rank, and as many children as the bounds allow. As tasks_add_dump(). Frees `dumps`.
 */
int rank_dumps_queue(struct rank_dumps *dumps, enum reason reason, const char *message, int socket);
