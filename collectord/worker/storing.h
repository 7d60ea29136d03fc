/* Takes an incident to the store: captures it, spools it, asks the daemon for room, writes it. */
#pragma once

#include "collectord/worker/capture.h"
#include "collectord/worker/state.h"

/* Returns a descriptor or a negative errno. It may block for as long as the store does. */
int storing_open_folder(struct worker *worker);

/* Returns 0 or a negative errno. */
int storing_capture(struct worker *worker, const struct capture_request *request);

/* Stores the oldest spooled incident. False if there is none. */
bool storing_drain_spool(struct worker *worker);
