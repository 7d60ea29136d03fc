/* Only until its users include the header below themselves. */
#include "collectord/base/mapped_segment.h"
