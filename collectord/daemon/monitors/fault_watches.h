/*
 * Brings a driver's fault to the processes that it concerns, and to their incidents. A watch
 * outlives its client for a while, since a fault may be read after the incident has been stored.
 */
#pragma once

#include "collectord/daemon/state.h"
#include "collectord/model/gpu_fault_list.h"

void fault_watches_deliver(struct collector *collector, const struct gpu_fault *fault);

/* For a worker. NULL if there are none. */
const struct gpu_fault_list *fault_watch_faults(const struct client *client);
void fault_watch_on_saved(struct client *client, const char *id);
void fault_watch_leave(struct client *client);

/* Starts amending the incidents that lack a fault. It runs after every turn of the loop. */
void fault_watches_advance(struct collector *collector);
/* `user` may be NULL, for anyone. */
bool fault_watches_are_amending(const struct collector *collector, const struct account *user);
void fault_watches_done(struct collector *collector);
