#include <errno.h>
#include <stdlib.h>

#include "collectord/base/diagnostics.h"
#include "collectord/cli/stores.h"
#include "collectord/cli/times.h"
#include "collectord/cli/verbs.h"

bool flush_output(void) {
    if (fflush(stdout) == 0 && !ferror(stdout))
        return true;
    complain("cannot write the output: %s", strerror(errno));
    return false;
}

int next_verb_option(int argc, char **argv, const char *letters, const struct option *options,
                     const char *help, struct stores *stores) {
    for (;;) {
        int option = next_option(argc, argv, letters, options);
        if (option == 'h') {
            fputs(help, stdout);
            exit(flush_output() ? EXIT_SUCCESS : EXIT_FAILURE);
        } else if (option == '?') {
            exit(EXIT_USAGE);
        } else if (option == 'D' && stores) {
            if (!stores_add(stores, optarg))
                exit(EXIT_USAGE);
        } else if (option == OPTION_UTC) {
            time_use_utc();
        } else if (option == OPTION_NO_REDACT) {
            redaction_turn_off();
        } else if (option != OPTION_NO_PAGER) {
            return option == -1 ? 0 : option;
        }
    }
}
