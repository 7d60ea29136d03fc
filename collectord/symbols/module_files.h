/* Gives libdw the files of a snapshot's modules, but only those that are what the process ran. */
#pragma once

#include <elfutils/libdwfl.h>

#include "collectord/symbols/snapshot.h"

/* Files are opened as they are needed. The snapshot must outlive the result. NULL on failure. */
Dwfl *module_files_begin(const struct snapshot *snapshot);
