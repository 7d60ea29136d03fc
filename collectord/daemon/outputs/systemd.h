/*
 * The service manager: its socket, notifications, and its store of descriptors, which keeps every
 * segment alive across a restart.
 */
#pragma once

#include "collectord/daemon/state.h"

/* Takes what systemd passed. NULL if there is no manager, which the other functions accept. */
struct manager *manager_new(void);
void manager_free(struct manager *manager);

/* The listening socket, which the caller then owns, or -1. */
int manager_take_socket(struct manager *manager);

/* Adopts the segments of the last collector. Call it once running processes have been found. */
void manager_restore(struct collector *collector);

/* Deposits new clients shortly, so that a short process costs the manager nothing. */
void manager_deposit_soon(struct collector *collector);
void manager_deposit_now(struct collector *collector);
void manager_withdraw(const struct client *client);

void manager_notify(const struct manager *manager, const char *state);
