/* What the collector does for each message from a client or a command. */
#pragma once

#include "collectord/daemon/socket/connections.h"

extern const struct connection_handlers message_handlers;
