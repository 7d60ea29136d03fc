/* Crashes a program that is linked with libafterlog, and judges what the collector made of it. */
#pragma once

#include "collectord/model/status.h"

#define STORE_REMEDY                                                                           \
    "see that it is mounted, writable and not full; under systemd, a store that a user other " \
    "than root owns needs mode 1777, and one in /home needs ReadWritePaths="

/* `status` is the collector's, from just before. Prints its findings; true if all is well. */
bool probe_collector(const struct status *status);
