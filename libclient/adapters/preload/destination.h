/*
 * Tells a process's output from its data, by where descriptors 1 and 2 lead. The answer is kept
 * until the process changes one of them, so a line costs no system call. Async-signal-safe.
 */
#pragma once

#include "shm/base/util.h"

enum destination {
    DESTINATION_UNKNOWN,
    DESTINATION_DATA, /* a shell's redirection or a captured result: never recorded */
    DESTINATION_LOG,  /* recorded, but kept out of the job's log */
    DESTINATION_JOB,  /* the job's own stdout or stderr */
};

extern uint8_t destinations[3]; /* by descriptor */

void destination_start(void);
enum destination destination_find(int fd);

static inline enum destination destination_of(int fd) {
    enum destination known = load_relaxed(&destinations[fd]);
    return __builtin_expect(known, DESTINATION_JOB) ? known : destination_find(fd);
}

/* After descriptor 1 or 2 was closed or replaced. */
void destination_forget(void);

/* For a program that shows it is no shell: wherever it sends its output itself is its log. */
void destination_trust_program(void);
