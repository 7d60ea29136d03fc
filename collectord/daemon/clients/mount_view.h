/* A container's files, held so that its symbols can be read after its last process has ended. */
#pragma once

#include "collectord/worker/worker.h"

struct mount_view mount_view_of(pid_t pid);
