#include "libclient/core/adapter.h"

#include "libclient/crash/mpi_abort.h"

#define REPLACEABLE __attribute__((weak))

REPLACEABLE bool adapter_allows_start(void) {
    return true;
}

REPLACEABLE void adapter_start(void) {
    mpi_abort_redirect();
}

REPLACEABLE enum process_role adapter_role(void) {
    return ROLE_LINKED;
}

REPLACEABLE void adapter_add_last_words(int signal) {
    (void)signal;
}

REPLACEABLE void adapter_add_backend(const struct torch_backend *backend) {
    (void)backend;
}

REPLACEABLE int adapter_sigaction(int number, const struct sigaction *action,
                                  struct sigaction *old) {
    return sigaction(number, action, old);
}
