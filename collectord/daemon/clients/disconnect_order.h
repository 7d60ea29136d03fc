/*
 * Tells in which order processes died, even if the loop wakes after the last of them. A dying
 * process closes its connection before its launcher can learn of the death, and epoll lists
 * descriptors in the order in which they became ready. The event loop does not keep that order.
 */
#pragma once

#include "collectord/daemon/state.h"

/* A process that outlives its connection by more than this had only closed its descriptors. */
#define DISCONNECT_AGE_MAX_NS (2 * NS_PER_SECOND)

void disconnect_order_watch(const struct collector *collector, int socket, pid_t pid);
/* Sets `disconnected_ns` of the clients concerned. Call it before closing a watched socket. */
void disconnect_order_collect(struct collector *collector);
