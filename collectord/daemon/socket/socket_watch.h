/* Makes the socket of `afterlog run`'s collector again if something removes it. */
#pragma once

struct collector;

/* Returns 0 or a negative errno. */
int socket_watch_start(struct collector *collector);
/* Runs after every turn of the loop. */
void socket_watch_advance(struct collector *collector);
void socket_watch_done(struct collector *collector);
