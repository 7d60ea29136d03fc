/* Runs the on_incident command, one at a time for each user, so that no user delays another. */
#pragma once

#include "collectord/daemon/outputs/notice.h"
#include "collectord/daemon/state.h"

void hook_queue(struct collector *collector, struct account *user, const struct notice *notice);
bool hooks_are_running(const struct collector *collector);
void hooks_done(struct collector *collector);
