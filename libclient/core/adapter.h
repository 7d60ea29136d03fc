/* What the preload library does differently. libafterlog itself has the plain versions. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "libclient/core/process.h"

/* False in a process that is to be left alone. */
bool adapter_allows_start(void);
/* Called once, when the client has started. */
void adapter_start(void);

enum process_role adapter_role(void);
/* Before the end of the process is saved, by `signal` or with 0 by an exit. Async-signal-safe. */
void adapter_add_last_words(int signal);

/* One of the backends of a new process group. */
struct torch_backend {
    const void *object; /* the c10d::Backend; NULL if this PyTorch does not let us find it */
    const char *name;   /* of the group, which is the same in all its ranks */
    const char *label;  /* for people */
    unsigned place;     /* among the group's backends */
    int size;
    int rank;
};

/* The caller has the GIL. */
void adapter_add_backend(const struct torch_backend *backend);

/* The real sigaction(), past the preload library's wrapper. */
int adapter_sigaction(int number, const struct sigaction *action, struct sigaction *old);
