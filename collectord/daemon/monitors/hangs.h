/*
 * AFTERLOG_HANG_TIMEOUT. The processes of one rank, or of one run, are watched together. When they
 * may have been silent for that long, a worker looks at each one's newest record.
 */
#pragma once

#include "collectord/daemon/state.h"

void hang_watch_join(struct client *client);
void hang_watch_on_end(const struct client *client);
void hang_watch_leave(struct client *client);

/* `active_ns` is 0 if the probe has found out nothing. */
void hang_watch_on_probe(const struct client *client, int64_t active_ns);
