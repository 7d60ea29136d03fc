/* The collector's state as JSON, for `afterlog status` and the metrics. */
#pragma once

#include <jansson.h>

#include "collectord/daemon/state.h"

/* The node's totals, and the details of `viewer`, or of every user for root. */
json_t *status_new(const struct collector *collector, uid_t viewer);

/* As one packet. */
void status_send(const struct collector *collector, uid_t viewer, int socket);
