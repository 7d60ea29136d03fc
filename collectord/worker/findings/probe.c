#include "collectord/worker/findings/probe.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/base/proc.h"
#include "collectord/base/subprocess.h"
#include "shm/base/clock.h"

#define FINDINGS_MAX 12
#define TIMEOUT_MS 2000

struct probed {
    enum finding_kind kind;
    char text[1024];
};

/* In memory that the child shares. */
struct probe {
    struct probed findings[FINDINGS_MAX];
    size_t count;
    struct probed silence;
    int64_t asked_ns;
};

void probe_add_finding(struct probe *probe, enum finding_kind kind, const char *format, ...) {
    if (probe->count == FINDINGS_MAX)
        return;
    struct probed *finding = &probe->findings[probe->count];
    finding->kind = kind;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(finding->text, sizeof finding->text, format, arguments);
    va_end(arguments);
    /* Pairs with the acquire in probe_run(), which may not have waited for us. */
    store_release(&probe->count, probe->count + 1);
}

void probe_will_ask(struct probe *probe, enum finding_kind kind, const char *what,
                    const char *name) {
    store_relaxed(&probe->asked_ns, clock_ns(CLOCK_MONOTONIC));
    probe->silence.kind = kind;
    snprintf(probe->silence.text, sizeof probe->silence.text, "%s %s does not answer", what, name);
}

static bool is_runnable(pid_t pid) {
    struct proc_stat stat;
    return proc_stat_read(pid, &stat) && stat.runnable;
}

void probe_run(struct summary *summary, int kept_fd,
               void (*look)(const void *context, struct probe *probe), const void *context) {
    struct probe *probe =
        mmap(NULL, sizeof *probe, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int ends[2];
    if (probe == MAP_FAILED || pipe2(ends, O_CLOEXEC) < 0)
        return;
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
        close_all_but((int[]){ends[1], kept_fd}, 2);
        /* Stuck for good, it would keep the job's pipes open. */
        for (int fd = 0; fd <= STDERR_FILENO; fd++)
            dup2(ends[1], fd);
        look(context, probe);
        _exit(EXIT_SUCCESS);
    }
    close(ends[1]);
    bool has_ended = child < 0 || poll(&(struct pollfd){.fd = ends[0]}, 1, TIMEOUT_MS) > 0;
    close(ends[0]);
    for (size_t i = 0; i < load_acquire(&probe->count); i++)
        summary_add_finding(summary, probe->findings[i].kind, "%s", probe->findings[i].text);
    /* Many slow answers are no silence, nor is a wait for a processor. */
    if (!has_ended && probe->silence.kind && !is_runnable(child) &&
        clock_ns(CLOCK_MONOTONIC) - load_relaxed(&probe->asked_ns) > TIMEOUT_MS / 2 * NS_PER_MS)
        summary_add_finding(summary, probe->silence.kind, "%s", probe->silence.text);
    if (child > 0) {
        kill(child, SIGKILL);
        waitpid(child, NULL, has_ended ? 0 : WNOHANG);
    }
    munmap(probe, sizeof *probe);
}
