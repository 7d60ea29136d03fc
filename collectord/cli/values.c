#include "collectord/cli/values.h"

#include "collectord/base/diagnostics.h"
#include "config/units.h"

bool option_count(const char *option, const char *text, uint64_t *count) {
    const char *problem = parse_count(text, count);
    if (problem)
        complain("%s '%s': %s", option, text, problem);
    return !problem;
}

bool expect_one_pid(char **arguments, pid_t *pid) {
    uint64_t number = 0;
    if (arguments[0] && !arguments[1] && !option_count("pid", arguments[0], &number))
        return false;
    *pid = number <= INT32_MAX ? (pid_t)number : 0;
    if (!*pid)
        complain("expected the id of one process; see --help");
    return *pid;
}

bool expect_no_arguments(char **arguments) {
    if (*arguments)
        complain("unexpected argument '%s'; see --help", *arguments);
    return !*arguments;
}
