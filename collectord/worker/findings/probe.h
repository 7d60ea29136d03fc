/* A child that looks at what may never answer, such as a dead mount. It is awaited briefly. */
#pragma once

#include "collectord/model/summary.h"

struct probe;

/* Calls `look` in the child, which keeps only `kept_fd`, and adds what it finds to the summary. */
void probe_run(struct summary *summary, int kept_fd,
               void (*look)(const void *context, struct probe *probe), const void *context);

__attribute__((format(printf, 3, 4))) void
probe_add_finding(struct probe *probe, enum finding_kind kind, const char *format, ...);
/* Names what comes next, for the finding that it did not answer. */
void probe_will_ask(struct probe *probe, enum finding_kind kind, const char *what,
                    const char *name);
