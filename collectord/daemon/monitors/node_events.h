/* Keeps what the kernel has logged of disks, file servers, network cards and memory. */
#pragma once

#include "collectord/daemon/state.h"

void node_events_note_record(struct collector *collector, const char *text);
