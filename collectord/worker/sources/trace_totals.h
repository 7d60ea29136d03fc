/* Only until its users include the header below themselves. */
#include "collectord/symbols/trace_totals.h"
