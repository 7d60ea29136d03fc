/* A symbol board for each job that has workers at work. */
#pragma once

#include "collectord/daemon/state.h"

/* NULL for a process that has no peers. The next two accept that. */
struct job_board *board_acquire(const struct client *client);
void board_release(struct job_board *board);
struct symbol_board board_descriptors(const struct job_board *board);

/* Call it after starting workers: those that start later are not waited for. */
void boards_advance(struct collector *collector);
