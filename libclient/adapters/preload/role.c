#include "libclient/adapters/preload/role.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "libclient/core/imports.h"
#include "libclient/core/settings.h"
#include "shm/base/procfs.h"
#include "shm/base/text.h"
#include "shm/base/util.h"
#include "shm/job/launch.h"

#define FILTERS                                                                                   \
    " tee cat tac head tail grep egrep zgrep rg sed awk gawk mawk cut tr sort uniq ts less more " \
    "zcat gzip zstd zstdcat xz xzcat bzip2 bzcat lz4 tar dd pv journalctl ssh script git diff "   \
    "yes seq shuf paste join find base64 pigz "

/* "mpiexec.hydra" is mpiexec. */
static bool is_named(const char *names) {
    char buffer[32];
    struct text word = text_over(buffer, sizeof buffer);
    text_append(&word, " ");
    text_append_bytes(&word, program_invocation_short_name,
                      strcspn(program_invocation_short_name, "."));
    text_append(&word, " ");
    return !word.cut && strstr(names, buffer);
}

bool role_is_afterlog(void) {
    return is_named(" afterlog afterlog-collectord ");
}

bool role_is_linked(void) {
    return imports_include("libafterlog.so");
}

/* The token of `afterlog run` ends in its pid. */
bool role_is_command(void) {
    const char *token = variable("AFTERLOG_RUN");
    const char *pid = token ? strchr(token, '-') : NULL;
    return pid && strtol(pid + 1, NULL, 10) == getppid();
}

static bool parent_started_with(const char *name) {
    char entry[128];
    snprintf(entry, sizeof entry, "%s=%s", name, variable(name));
    int fd = process_file_open(getppid(), "environ");
    char block[4096];
    size_t matched = 0; /* of the current entry; SIZE_MAX once it differs */
    bool found = false;
    for (ssize_t size; !found && (size = read(fd, block, sizeof block)) > 0;) {
        for (const char *byte = block; byte < block + size && !found; byte++) {
            bool fits = matched != SIZE_MAX && entry[matched] == *byte;
            found = fits && !*byte;
            matched = !*byte ? 0 : fits ? matched + 1 : SIZE_MAX;
        }
    }
    close(fd);
    return found;
}

/* A process is a rank if it has a rank variable, such as SLURM_PROCID, that it did not inherit. */
bool role_is_rank(void) {
    const char *name = launcher_rank_variable();
    if (!name || settings.place.is_inherited)
        return false;
    /* A launcher's own RANK may count nodes, and so equal that of one of its ranks. */
    return !parent_started_with(name) || (strcmp(name, "RANK") == 0 && variable("WORLD_SIZE") &&
                                          !parent_started_with("WORLD_SIZE"));
}

bool role_is_mpi_program(void) {
    return launcher_rank_variable() && imports_include("libmpi");
}

bool role_is_filter(void) {
    return is_named(FILTERS) && !role_is_command();
}

bool role_is_relay(void) {
    return is_named(LAUNCHER_NAMES) || role_is_filter();
}
