#include "libclient/crash/mpi_abort.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "libclient/core/imports.h"
#include "libclient/core/settings.h"
#include "libclient/crash/ending.h"

#pragma weak dlsym

/* The numbers are those of Open MPI's mpi.h. It also aborts with 1 when it has no class. */
const char *mpi_abort_describe(int error_class) {
    static const char *const texts[] = {[2] = "MPI_ERR_COUNT: invalid count",
                                        [3] = "MPI_ERR_TYPE: invalid datatype",
                                        [4] = "MPI_ERR_TAG: invalid tag",
                                        [5] = "MPI_ERR_COMM: invalid communicator",
                                        [6] = "MPI_ERR_RANK: invalid rank",
                                        [7] = "MPI_ERR_REQUEST: invalid request",
                                        [8] = "MPI_ERR_ROOT: invalid root",
                                        [9] = "MPI_ERR_GROUP: invalid group",
                                        [10] = "MPI_ERR_OP: invalid operation",
                                        [11] = "MPI_ERR_TOPOLOGY: invalid topology",
                                        [12] = "MPI_ERR_DIMS: invalid dimension",
                                        [13] = "MPI_ERR_ARG: invalid argument",
                                        [15] = "MPI_ERR_TRUNCATE: message truncated",
                                        [74] = "MPI_ERR_PROC_ABORTED: a peer has aborted",
                                        [75] = "MPI_ERR_PROC_FAILED: a peer has failed"};
    return (size_t)error_class < ARRAY_SIZE(texts) && texts[error_class]
               ? texts[error_class]
               : "a fatal error in an MPI call";
}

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

/* "Abort(CODE) on node RANK (rank 2 in comm 0): Fatal error in ...", and then its error stack. */
void mpi_abort_notice_text(const char *data, size_t size) {
    char buffer[512];
    struct text text = text_over(buffer, sizeof buffer);
    size -= size && data[size - 1] == '\n';
    const char *first_end = memchr(data, '\n', size) ?: data + size;
    const char *last = memrchr(data, '\n', size);
    text_append_bytes(&text, data, (size_t)(first_end - data));
    if (settings.place.rank < 0 || !starts_with(buffer, "Abort("))
        return;
    char *rest;
    int code = (int)strtol(buffer + strlen("Abort("), &rest, 10);
    if (!starts_with(rest, ") on node ") ||
        strtol(rest + strlen(") on node "), &rest, 10) != settings.place.rank)
        return;
    const char *reason = strstr(rest, ": ");
    /* The innermost entry tells a lost peer from the rank's own mistake. */
    if (last) {
        text_append(&text, " ");
        text_append_bytes(&text, last + 1, (size_t)(data + size - last - 1));
    }
    ending_by_mpi_abort(code, reason ? reason + 2 : NULL);
}
