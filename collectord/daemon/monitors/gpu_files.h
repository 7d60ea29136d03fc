/* Finds a process's GPUs from the device files that it has open. */
#pragma once

#include <sys/types.h>

#include "shm/format/segment.h"

/* Fills `devices` by pci_address(), and the rest of it with 0. */
void gpu_files_read(pid_t pid, uint64_t devices[DEVICE_COUNT]);
