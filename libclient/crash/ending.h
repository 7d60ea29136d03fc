/* What the client does when the process ends. The first thread to fail speaks for it. */
#pragma once

#include "libclient/crash/evidence.h"

/*
 * Saves the evidence, waits for the collector, and leaves the first failure's signal pending with
 * its default action. Async-signal-safe.
 */
void ending_by_signal(siginfo_t *info, ucontext_t *context);

/* The same for a signal that is no failure, such as that of Ctrl-C. It only notes that. */
void ending_by_harmless_signal(siginfo_t *info, ucontext_t *context);
/* Before an exit or exec. If another thread has failed, its signal must end the process instead. */
void ending_yield_to_failure(void);

/* For a signal that a handler of the program's may yet survive. Async-signal-safe. */
void ending_suspect(const siginfo_t *info, const ucontext_t *context);
void ending_withdraw_suspicion(void);
/* `blocked` is the thread's signal mask, as the program has it. */
bool ending_is_in_handler_of_suspect(const sigset_t *blocked);

/* If this thread aborts, that is the incident's message. */
void ending_explain_abort(const char *text, size_t length);

/* Saves a FATAL or a failed CHECK. The caller then aborts. */
void ending_by_fatal(const struct site *site, const struct text *message);
void ending_by_exit(int code);
/* The MPI library then ends the job. `message` is its own, or NULL. */
void ending_by_mpi_abort(int code, const char *message);

void ending_forget_parent(void);

/* The end of this process will be no incident, unless it crashes yet. */
void ending_ignore(void);
/* Unlinks the segment's name, unless the segment holds unsaved evidence. */
void ending_remove_name(void);
