/*
 * The queue of work for workers. Adding only queues: tasks_advance(), which runs after every turn
 * of the loop, starts workers and frees clients.
 */
#pragma once

#include "collectord/daemon/state.h"

void tasks_add_evidence(struct client *client, bool held);
/* For a client that may have left evidence before we knew of it. */
void tasks_add_if_evidence(struct client *client);
void tasks_add_final(struct client *client);
/* For an end that a monitor has held, and which is an incident after all. Answers as a dump does.
 */
void tasks_add_held_end(struct client *client, int socket);

/* Answers on a duplicate of `socket`, which may be -1, if it returns 0. */
int tasks_add_dump(struct client *client, enum reason reason, const char *message, int socket);
/* The same, for an order that lacks only its id. */
int tasks_add_order(struct client *client, const struct dump_order *order, int socket);
/* `activity` is zero if the probe has found out nothing. */
typedef void probe_handler(const struct client *client, const struct activity *activity);
void tasks_add_probe(struct client *client, probe_handler *on_probed);

/* True while a process of this job is to be copied. Children count only for a short while. */
bool tasks_are_copying(const struct collector *collector, const struct account *user, uint64_t job);

void tasks_advance(struct collector *collector);

/*
 * Of the tasks of `user` (NULL: everyone) up to `ticket`: 0 if none is left, the store's error if
 * all that are left wait for it, else -EINPROGRESS.
 */
int tasks_outstanding(const struct collector *collector, const struct account *user,
                      uint64_t ticket);
void tasks_done(struct collector *collector);
