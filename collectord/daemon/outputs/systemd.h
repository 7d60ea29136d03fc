/*
 * The service manager: its socket, notifications, and its store of descriptors, which keeps every
 * segment alive across a restart.
 */
#pragma once

#include "collectord/daemon/state.h"

/* Takes what systemd passed. NULL if there is no manager, which the other functions accept. */
struct systemd *systemd_new(void);
void systemd_free(struct systemd *systemd);

/* The listening socket, which the caller then owns, or -1. */
int systemd_take_socket(struct systemd *systemd);

/* Adopts the segments of the last collector. Call it once running processes have been found. */
void fdstore_restore(struct collector *collector);

/* Stores the segments of new clients, which otherwise follows shortly after their arrival. */
void fdstore_add_now(struct collector *collector);

void systemd_notify(const struct systemd *systemd, const char *state);
