#include "tests/support/process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>

#include "shm/base/clock.h"

static struct {
    char **strings;
    size_t string_count;
    struct process **processes;
    size_t process_count;
    json_t *values;
} kept;

static char *format_list(const char *template, va_list arguments) {
    return *array_push(kept.strings, kept.string_count) = string_vprintf(template, arguments);
}

#define FORMAT_ARGUMENTS(out, template)       \
    va_list arguments;                        \
    va_start(arguments, template);            \
    (out) = format_list(template, arguments); \
    va_end(arguments)

char *format(const char *template, ...) {
    char *text;
    FORMAT_ARGUMENTS(text, template);
    return text;
}

json_t *keep_json(json_t *json) {
    if (!kept.values)
        kept.values = json_array();
    json_array_append_new(kept.values, json);
    return json;
}

static struct process *start_script(const char *script) {
    int pipes[3][2];
    for (int i = 0; i < 3; i++)
        assert_int_equal(pipe2(pipes[i], O_CLOEXEC), 0);
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
        setpgid(0, 0);
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        for (int number = 1; number < SIGRTMIN; number++)
            signal(number, SIG_DFL);
        for (int i = 0; i < 3; i++)
            dup2(pipes[i][i != STDIN_FILENO], i);
        execl("/bin/sh", "sh", "-ec", script, NULL);
        _exit(127);
    }
    assert_true(pid > 0);
    for (int i = 0; i < 3; i++)
        close(pipes[i][i != STDIN_FILENO]);
    struct process *process = xmalloc(sizeof *process);
    *process = (struct process){.pid = pid,
                                .input = pipes[0][1],
                                .out = {pipes[1][0], xstrdup(""), 0},
                                .err = {pipes[2][0], xstrdup(""), 0}};
    /* NOLINTNEXTLINE(bugprone-sizeof-expression) */
    return *array_push(kept.processes, kept.process_count) = process;
}

struct process *start(const char *template, ...) {
    const char *command;
    FORMAT_ARGUMENTS(command, template);
    return start_script(format("exec env %s", command));
}

static int64_t new_deadline(void) {
    return clock_ns(CLOCK_MONOTONIC) + DEADLINE_MS * NS_PER_MS;
}

/* False once both outputs have ended. */
static bool read_more(struct process *process, int64_t deadline_ns) {
    struct output *outputs[] = {&process->out, &process->err};
    struct pollfd ready[] = {{.fd = process->out.fd, .events = POLLIN},
                             {.fd = process->err.fd, .events = POLLIN}};
    if (ready[0].fd < 0 && ready[1].fd < 0)
        return false;
    int64_t left_ms = (deadline_ns - clock_ns(CLOCK_MONOTONIC)) / NS_PER_MS;
    if (left_ms <= 0 || poll(ready, 2, (int)left_ms) == 0)
        fail_msg("process %d did not get there in time:\n%.2000s\n%.2000s", process->pid,
                 process->out.text, process->err.text);
    for (size_t i = 0; i < 2; i++) {
        struct output *output = outputs[i];
        char buffer[65536];
        ssize_t size = ready[i].revents ? read(output->fd, buffer, sizeof buffer) : -1;
        if (size == 0)
            close_fd(&output->fd);
        if (size <= 0)
            continue;
        output->text = xrealloc(output->text, output->length + (size_t)size + 1);
        *(char *)mempcpy(output->text + output->length, buffer, (size_t)size) = '\0';
        output->length += (size_t)size;
    }
    return true;
}

static int await_change(const struct process *process, int options) {
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child, NULL);
    int status = 0;
    while (waitpid(process->pid, &status, options | WNOHANG) == 0)
        if (sigtimedwait(&child, NULL, &(struct timespec){.tv_sec = DEADLINE_MS / 1000}) < 0)
            fail_msg("process %d did not end or stop in time", process->pid);
    return status;
}

struct process *finish(struct process *process) {
    close_fd(&process->input);
    for (int64_t deadline_ns = new_deadline(); read_more(process, deadline_ns);)
        continue;
    if (!process->reaped)
        process->status = await_change(process, 0);
    process->reaped = true;
    return process;
}

const char *shell(const char *template, ...) {
    const char *script;
    FORMAT_ARGUMENTS(script, template);
    const struct process *process = finish(start_script(script));
    if (process->status != 0)
        fail_msg("`%s` failed:\n%.1500s\n%.3000s", script, process->out.text, process->err.text);
    return process->out.text;
}

void await_text(struct process *process, struct output *output, const char *text) {
    for (int64_t deadline_ns = new_deadline(); !strstr(output->text, text);)
        if (!read_more(process, deadline_ns))
            fail_msg("process %d ended without printing \"%s\":\n%.3000s", process->pid, text,
                     process->err.text);
}

struct process *await_ready(struct process *process) {
    await_text(process, &process->out, "ready\n");
    return process;
}

struct process *await_waiting(struct process *process) {
    shell("while cat /proc/[0-9]*/stat 2>/dev/null | grep -q ') [RD] [0-9]* %d '; do :; done",
          await_ready(process)->pid);
    return process;
}

void proceed(struct process *process) {
    assert_int_equal(write(process->input, "\n", 1), 1);
}

void send_line(const struct process *process, const char *line) {
    assert_true(dprintf(process->input, "%s\n", line) > 0);
}

struct process *tell(struct process *process, const char *command) {
    send_line(process, command);
    await_text(process, &process->out, format("did %s\n", command));
    return process;
}

void suspend(struct process *process) {
    kill(process->pid, SIGSTOP);
    assert_true(WIFSTOPPED(await_change(process, WUNTRACED)));
}

struct process *end_with(struct process *process, int signal) {
    kill(process->pid, signal);
    process->status = await_change(process, 0);
    process->reaped = true;
    return finish(process);
}

void assert_refused(const struct process *process, int code, const char *why) {
    assert_exited(process, code);
    assert_string_equal(process->out.text, "");
    assert_contains(process->err.text, why);
}

bool has_command(const char *name) {
    return finish(start_script(format("command -v %s", name)))->status == 0;
}

size_t count_in(const char *text, const char *part) {
    size_t count = 0;
    for (; (text = strstr(text, part)); text += strlen(part))
        count++;
    return count;
}

void processes_close_inputs(void) {
    for (size_t i = 0; i < kept.process_count; i++)
        close_fd(&kept.processes[i]->input);
}

void processes_release(void) {
    processes_close_inputs();
    for (size_t i = 0; i < kept.process_count; i++) {
        struct process *process = kept.processes[i];
        if (!process->reaped) {
            kill(-process->pid, SIGKILL);
            kill(process->pid, SIGKILL);
            waitpid(process->pid, NULL, 0);
        }
        close_fd(&process->out.fd);
        close_fd(&process->err.fd);
        free(process->out.text);
        free(process->err.text);
        free(process);
    }
    for (size_t i = 0; i < kept.string_count; i++)
        free(kept.strings[i]);
    free(kept.processes);
    free(kept.strings);
    json_decref(kept.values);
    memset(&kept, 0, sizeof kept);
}
