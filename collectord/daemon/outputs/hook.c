#include "collectord/daemon/outputs/hook.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/memory.h"
#include "collectord/base/subprocess.h"
#include "collectord/daemon/accounts.h"

/* All the ranks of a node fit. */
#define QUEUE_LENGTH_MAX 256
#define EXIT_CANNOT_RUN 127
#define DEFAULT_PATH "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

struct hook {
    struct collector *collector;
    char **queue[QUEUE_LENGTH_MAX]; /* each incident's variables; the first is running */
    size_t length;
    uint64_t skipped;
    struct subprocess process;
};

static _Noreturn void become_command(const struct config *config, char **variables) {
    char **arguments = NULL;
    size_t count = 0;
    for (const char *word = config->on_incident; *word; word += strlen(word) + 1)
        *array_push(arguments, count) = xstrdup(word);
    array_push(arguments, count);

    /* Its own group, so that the time limit also ends what it starts. */
    setpgid(0, 0);
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    clearenv();
    putenv(DEFAULT_PATH);
    setenv("AFTERLOG_SOCKET", config->socket, true);
    for (; *variables; variables++)
        putenv(*variables);
    execv(config->on_incident, arguments);
    complain("cannot run on_incident, %s: %s", config->on_incident, strerror(errno));
    _exit(EXIT_CANNOT_RUN);
}

static const char *first_id(const struct hook *hook) {
    return strchr(hook->queue[0][NOTICE_ID], '=') + 1;
}

static void dequeue(struct hook *hook, enum hook_result result) {
    hook->collector->counters.hooks[result]++;
    freeargv(hook->queue[0]);
    memmove(hook->queue, hook->queue + 1, --hook->length * sizeof(char **));
}

static void start_next(struct hook *hook) {
    const struct collector *collector = hook->collector;
    while (hook->length) {
        const struct config *config = collector->config;
        pid_t pid = !*config->on_incident || collector->state == COLLECTOR_LEAVING
                        ? -ECANCELED
                        : subprocess_fork(&hook->process, collector->event,
                                          config->on_incident_timeout_ms, NULL, 0);
        if (pid == 0)
            become_command(config, hook->queue[0]);
        if (pid > 0)
            return;
        complain("on_incident was not run for incident %s: %s", first_id(hook), strerror(-pid));
        dequeue(hook, HOOK_SKIPPED);
    }
}

static void on_command_end(void *context, int status) {
    struct hook *hook = context;
    const char *id = first_id(hook);
    if (hook->process.is_late)
        complain("on_incident for incident %s was killed after on_incident_timeout", id);
    else if (WIFSIGNALED(status))
        complain("on_incident for incident %s was ended by signal %d", id, WTERMSIG(status));
    else if (status)
        complain("on_incident for incident %s exited with code %d", id, WEXITSTATUS(status));
    dequeue(hook, hook->process.is_late ? HOOK_TIMED_OUT : status ? HOOK_FAILED : HOOK_SUCCEEDED);
    start_next(hook);
}

void hook_queue(struct collector *collector, struct account *user, const struct notice *notice) {
    if (!*collector->config->on_incident)
        return;
    if (!user->hook) {
        user->hook = xmalloc(sizeof *user->hook);
        *user->hook = (struct hook){.collector = collector,
                                    .process = {.on_end = on_command_end, .context = user->hook}};
    }
    struct hook *hook = user->hook;
    if (hook->length == QUEUE_LENGTH_MAX) {
        collector->counters.hooks[HOOK_SKIPPED]++;
        if (is_worth_a_line(++hook->skipped))
            complain("uid %u: on_incident falls behind, and was skipped (%lu so far)", user->uid,
                     hook->skipped);
        return;
    }
    hook->queue[hook->length++] = notice_variables(notice, user->uid, collector->config->dir);
    if (hook->length == 1)
        start_next(hook);
}

bool hooks_are_running(const struct collector *collector) {
    const struct account *user;
    LIST_FOREACH (user, &collector->users, link) {
        if (user->hook && user->hook->process.pid && !user->hook->process.is_late)
            return true;
    }
    return false;
}

void hooks_done(struct collector *collector) {
    struct account *user;
    LIST_FOREACH (user, &collector->users, link) {
        if (!user->hook)
            continue;
        subprocess_done(&user->hook->process);
        while (user->hook->length)
            dequeue(user->hook, HOOK_SKIPPED);
        free(user->hook);
    }
}
