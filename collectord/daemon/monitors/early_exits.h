/*
 * Many scripts never destroy their torch.distributed group, so a rank's exit with code 0 is early
 * only if the rest of its job then goes wrong. Its segment is held until that is known.
 */
#pragma once

#include "collectord/daemon/state.h"

/*
 * `troubled` has failed, hangs or is dumped. Saves the held ranks of its job, or of the job that it
 * has launched, with one answer for each on `socket`, which may be -1.
 */
void early_exits_save(const struct client *troubled, int socket);
