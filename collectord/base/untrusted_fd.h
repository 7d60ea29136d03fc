/* A descriptor from a client may be on a FUSE mount, or a lingering socket, and block any call. */
#pragma once

#include <stdbool.h>

/* Never blocks. If it is true, neither does any other call on `fd`. */
bool is_shared_memory(int fd);

/*
 * Descriptors that we never see are closed inside recvmsg() and close() of a connection. Between
 * these two calls a timer signal ends any wait for a lingering socket.
 */
void io_timeout_begin(void);
void io_timeout_end(void);

/* `fd` may be -1. */
void close_untrusted(int fd);
