/*
 * Starts real processes from shell commands, and waits for them with a deadline. All memory and
 * processes are released when the test ends.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <sys/wait.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "tests/support/check.h"
#include "tests/support/json_members.h"

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

#define DEADLINE_MS 60000

struct output {
    int fd;
    char *text;
    size_t length;
};

struct process {
    pid_t pid;
    int input;
    struct output out;
    struct output err;
    bool reaped;
    int status;
};

PRINTF_LIKE(1) char *format(const char *template, ...);
json_t *keep_json(json_t *json);

/* One command, perhaps after variable assignments. The pid is that of the command itself. */
PRINTF_LIKE(1) struct process *start(const char *template, ...);
/* Closes its input, and waits for its end and that of its output. */
struct process *finish(struct process *process);
#define run(...) finish(start(__VA_ARGS__))

/* Runs a script that must succeed, and returns its output. */
PRINTF_LIKE(1) const char *shell(const char *template, ...);

void await_text(struct process *process, struct output *output, const char *text);
/* For a test program that prints "ready" and waits for a line. */
struct process *await_ready(struct process *process);
/* The same, and then until its whole group sleeps, so that its stack is that of the wait. */
struct process *await_waiting(struct process *process);
void proceed(struct process *process);
void send_line(const struct process *process, const char *line);
/* For `obeys`. Each command must differ from the earlier ones, since its echo is the event. */
struct process *tell(struct process *process, const char *command);
/* Sends SIGSTOP, and waits until that has taken effect. */
void suspend(struct process *process);
struct process *end_with(struct process *process, int signal);

/* It exited with `code`, said `why` on stderr, and printed nothing else. */
void assert_refused(const struct process *process, int code, const char *why);

bool has_command(const char *name);
size_t count_in(const char *text, const char *part);

void processes_close_inputs(void);
void processes_release(void);

#define assert_status(subject, expected)                                             \
    do {                                                                             \
        const struct process *ended_ = (subject);                                    \
        if ((ended_->status & ~WCOREFLAG) != (expected))                             \
            fail_msg("wait status %#x, not %#x:\n%.3000s", ended_->status, expected, \
                     ended_->err.text);                                              \
    } while (0)
#define assert_exited(process, code) assert_status(process, W_EXITCODE(code, 0))
#define assert_died_of(process, signal) assert_status(process, W_EXITCODE(0, signal))
