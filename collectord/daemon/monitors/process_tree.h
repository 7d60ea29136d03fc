/*
 * Which client started which. A helper's exit code is no incident by itself, so its segment is held
 * for a while, and saved if its parents pass the failure up.
 */
#pragma once

#include "collectord/daemon/state.h"

/* Before the client is in the collector's list. */
void process_tree_add(struct client *client);
/* `is_end_ignored`: a helper whose end, by itself, is no incident. */
void process_tree_on_end(struct client *client, bool is_end_ignored);
void process_tree_on_free(struct client *client);

/* It has ended, and whether a child's failure explains that is still open. */
bool process_tree_is_deciding(const struct client *client);
/* Then the client must not be freed. */
bool process_tree_holds(const struct client *client);

/* Runs after every turn of the loop, before tasks are started. It may free clients. */
void process_tree_advance(struct collector *collector);
void process_tree_done(struct collector *collector);
