/* A program of its own, so that `pidof afterlog` and `killall` do not take it for `afterlog run`.
 */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "collectord/cli/run/witness.h"
#include "shm/base/procfs.h"
#include "shm/base/util.h"

#define STOP_POLL_MS 50
#define TITLE_POLL_MAX_MS 10000

/* Sets the title to WITNESS_NAME, and the arguments that `command` has now. Until its exec those
 * are `run`'s, and a `pkill -f` for `run` alone must not reach the witness. */
static void title_follow(char *title, pid_t command, pid_t run) {
    char text[WITNESS_TITLE_SIZE] = WITNESS_NAME " ";
    char of_run[WITNESS_TITLE_SIZE - sizeof WITNESS_NAME];
    char *arguments = text + sizeof WITNESS_NAME;
    size_t length = process_file_read(command, "cmdline", arguments, sizeof of_run);
    if (!length || (process_file_read(run, "cmdline", of_run, sizeof of_run) == length &&
                    memcmp(arguments, of_run, length) == 0))
        return;
    for (size_t i = 0; i + 1 < length; i++)
        arguments[i] = arguments[i] ? arguments[i] : ' ';
    arguments[length - 1] = '\0';
    memcpy(title, text, sizeof text);
}

static bool is_stopped(pid_t pid) {
    char stat[128];
    const char *name_end = memrchr(stat, ')', process_file_read(pid, "stat", stat, sizeof stat));
    return name_end && starts_with(name_end, ") T");
}

static void report_signals(int signals, int socket) {
    struct signalfd_siginfo info;
    while (read(signals, &info, sizeof info) == sizeof info)
        send(socket, &info, sizeof info, MSG_NOSIGNAL);
}

/* Its first argument is the room for its title, and its second the kind. Every signal is blocked.
 */
int main(int argc, char **argv) {
    if (argc != 2 || strlen(argv[0]) != WITNESS_TITLE_SIZE - 1)
        return EXIT_FAILURE;
    const int socket = STDIN_FILENO;
    const pid_t run = getppid();
    const bool run_leads_group = getpgid(run) == run;
    const enum witness_kind kind = (enum witness_kind)(argv[1][0] - '0');
    char *title = argv[0];
    argv[1][0] = '\0';
    for (size_t end = strlen(title); end && title[end - 1] == ' ';)
        title[--end] = '\0';
    sigset_t all;
    sigfillset(&all);
    int signals = signalfd(-1, &all, SFD_NONBLOCK);
    struct witness_question asked = {0};
    /* A command changes its arguments mostly as it starts, so we look ever less often. */
    for (size_t title_ms = 1; signals >= 0;) {
        struct pollfd events[] = {{socket, POLLIN, 0}, {signals, POLLIN, 0}};
        int timeout_ms = asked.will_stop          ? STOP_POLL_MS
                         : kind == WITNESS_OF_JOB ? (int)title_ms
                                                  : -1;
        if (poll(events, ARRAY_SIZE(events), timeout_ms) == 0)
            title_ms = min_size(title_ms + title_ms / 4 + 1, TITLE_POLL_MAX_MS);
        if (events[0].revents && recv(socket, &asked, sizeof asked, 0) <= 0)
            break;
        report_signals(signals, socket);
        if (events[0].revents)
            send(socket, &(struct signalfd_siginfo){0}, sizeof(struct signalfd_siginfo),
                 MSG_NOSIGNAL);
        if (kind == WITNESS_OF_JOB && asked.command > 0)
            title_follow(title, asked.command, run);
        if (asked.will_stop && is_stopped(run) && !is_stopped(asked.command))
            kill(run, SIGCONT);
    }
    /* `run` was killed. A change of user or group would have cleared the command's death signal. */
    if (asked.command > 0)
        kill(asked.command, SIGKILL);
    /* A group that the command made stands in for that of `run`, which may be what was killed. */
    if (asked.command > 0 && run_leads_group)
        kill(-asked.command, SIGKILL);
    return EXIT_SUCCESS;
}
