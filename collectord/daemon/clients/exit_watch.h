/* Notices when a client's process ends or calls exec, and finds out how it ended. */
#pragma once

#include "collectord/daemon/state.h"

/* `socket` is the connection that the client came by, or -1. */
void exit_watch_start(struct client *client, int socket);
/* Its connection closed: the process has ended, called exec, or closed its descriptors. */
void exit_watch_on_disconnect(struct client *client);

/* Acts now on every message, kernel record and death that the loop has yet to come to. */
void exit_watch_catch_up(struct collector *collector);
/* The same for the death of one client. */
void exit_watch_check(struct client *client);
/* Before Linux 6.15 only the parent knows the status of a process that it has reaped. */
void exit_watch_on_reaped(struct client *client, int wait_status);
