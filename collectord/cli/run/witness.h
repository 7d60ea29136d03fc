/*
 * A witness is an idle child of `run` that reports each signal it gets. A signal does not say
 * whether it was sent to one process, a group or a whole job, but who else got it does.
 */
#pragma once

#include <stdbool.h>
#include <sys/signalfd.h>
#include <sys/types.h>

#define WITNESS_NAME "signal-witness"
/* The longest process title that the kernel shows. */
#define WITNESS_TITLE_SIZE 4096

enum witness_kind {
    /* In our process group, with a name that no pattern for us or the command matches. */
    WITNESS_OF_GROUP,
    /* In a group of its own, and with the command's arguments in its title, for `pkill -f`. */
    WITNESS_OF_JOB,
    WITNESS_COUNT,
};

struct witness_question {
    pid_t command;
    bool will_stop;
};

struct witness {
    pid_t pid;
    int socket; /* -1 once it has gone, or if it could not start */
    unsigned unanswered;
};

/* The caller has blocked every signal. */
void witness_start(struct witness *witness, enum witness_kind kind, char **command);
void witness_stop(struct witness *witness);

/*
 * Asks for every signal up to now. From then on the witness kills `command` if we die. If we are
 * about to stop ourselves, it continues us once the command is no longer stopped.
 */
void witness_ask(struct witness *witness, pid_t command, bool will_stop);

/* Reads the next signal that the witness got. False once the answer is complete, or overdue. */
bool witness_read(struct witness *witness, struct signalfd_siginfo *out);
