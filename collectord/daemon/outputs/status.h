/* Gathers the collector's status. */
#pragma once

#include "collectord/daemon/state.h"
#include "collectord/model/status.h"

/* The node's totals, and the details of `viewer`, or of every user for root. Good for this turn. */
struct status status_of(const struct collector *collector, uid_t viewer);

/* As one packet. */
void status_send(const struct collector *collector, uid_t viewer, int socket);
