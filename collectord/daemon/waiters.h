/* Commands that wait until their user's incidents so far are durable, and retention has followed.
 */
#pragma once

#include "collectord/daemon/state.h"

/* Answers on a duplicate of `socket` if it returns 0. */
int waiters_add(struct collector *collector, struct account *user, int socket);

/* Finds the deaths and messages that new waiters are to wait for. Call it before tasks_advance().
 */
void waiters_catch_up(struct collector *collector);
void waiters_answer(struct collector *collector);
void waiters_done(struct collector *collector);
