/* Tells a return address from other words on a stack, by the instruction before it. Only on x86-64.
 */
#pragma once

#include <elfutils/libdwfl.h>
#include <stdbool.h>

bool follows_call(Dwfl *dwfl, uint64_t address);
/* Through a register or memory, but not through the table of imported functions. */
bool follows_indirect_call(Dwfl *dwfl, uint64_t address);
