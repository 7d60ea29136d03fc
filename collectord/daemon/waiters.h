/*
 * Commands that wait until their user's incidents so far are durable, and retention has followed;
 * and ranks that wait until the rest of their job is copied.
 */
#pragma once

#include "collectord/daemon/state.h"

/* Answers on a duplicate of `socket` if it returns 0. */
int waiters_add(struct collector *collector, struct account *user, int socket);
/* The same for a rank, which then gets `answer`. */
int waiters_add_rank(const struct client *client, int answer, int socket);

/* Finds the deaths and messages that new waiters wait for. Call it before tasks_advance(). */
void waiters_catch_up(struct collector *collector);
void waiters_answer(struct collector *collector);
void waiters_done(struct collector *collector);
