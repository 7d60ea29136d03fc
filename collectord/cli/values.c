#include "collectord/cli/values.h"

#include "collectord/store/support.h"
#include "config/units.h"

bool option_count(const char *option, const char *text, uint64_t *count) {
    const char *problem = parse_count(text, count);
    if (problem)
        complain("%s '%s': %s", option, text, problem);
    return !problem;
}
