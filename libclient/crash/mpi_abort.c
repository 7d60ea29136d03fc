#include "libclient/crash/mpi_abort.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "libclient/core/imports.h"
#include "libclient/core/settings.h"
#include "libclient/crash/ending.h"

#pragma weak dlsym

/* The collector knows the prefix: these frames are ours. */
#define DEFINE_HOOK(name, message)                                                    \
    static void *real_##name;                                                         \
    static int afterlog_on_##name(uintptr_t communicator, int code, uintptr_t more) { \
        ending_by_mpi_abort(code, message);                                           \
        return ((mpi_abort_function *)real_##name)(communicator, code, more);         \
    }
EACH_MPI_ABORT(DEFINE_HOOK)

#define ADD_REDIRECTION(name, message)              \
    if ((real_##name = dlsym(RTLD_DEFAULT, #name))) \
        redirections[count++] = (struct redirection){#name, afterlog_on_##name};

void mpi_abort_redirect(void) {
    if (settings.place.rank < 0 || !dlsym || !imports_include("libmpi"))
        return;
    struct redirection redirections[3];
    size_t count = 0;
    EACH_MPI_ABORT(ADD_REDIRECTION)
    imports_redirect(redirections, count);
}

/* "Abort(CODE) on node RANK (rank 2 in comm 0): Fatal error in ..." */
void mpi_abort_notice_line(const char *line, size_t length) {
    char buffer[256];
    struct text text = text_over(buffer, sizeof buffer);
    text_append_bytes(&text, line, length);
    if (settings.place.rank < 0 || !starts_with(buffer, "Abort("))
        return;
    char *rest;
    int code = (int)strtol(buffer + strlen("Abort("), &rest, 10);
    if (!starts_with(rest, ") on node ") ||
        strtol(rest + strlen(") on node "), &rest, 10) != settings.place.rank)
        return;
    const char *reason = strstr(rest, ": ");
    ending_by_mpi_abort(code, reason ? reason + 2 : NULL);
}
