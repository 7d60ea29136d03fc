/* The functions, files and lines at a code address. */
#pragma once

#include <jansson.h>

#include "collectord/symbols/module_files.h"

/* An array of {function, file, line, inlined}, innermost first, never empty. `dwfl` may be NULL. */
json_t *symbols_at(Dwfl *dwfl, uint64_t address);
