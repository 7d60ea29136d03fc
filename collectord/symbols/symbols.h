/* The functions, files and lines at a code address. */
#pragma once

#include "collectord/symbols/frame_list.h"
#include "collectord/symbols/module_files.h"

/* Never empty. Its frames have `function`, `file`, `line` and `inlined`. `dwfl` may be NULL. */
struct frame_list symbols_at(Dwfl *dwfl, uint64_t address);
