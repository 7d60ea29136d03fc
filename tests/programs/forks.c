/* fork and exec. */
#include "scenario.h"

#include <spawn.h>

static void log_step(const char *who, int step) {
    AFTERLOG_DEBUG("%s %d", who, step);
}

static void log_in_child_hook(void) {
    if (strcmp(argument, "hook") == 0)
        log_step("hook", 0);
}

/* Before any library's constructor, so that this hook runs in the child before afterlog's. */
static void register_early(void) {
    pthread_atfork(NULL, NULL, log_in_child_hook);
}
__attribute__((section(".preinit_array"), used)) static void (*const early)(void) = register_early;

static void child_crashes(void) {
    afterlog_annotate("inherited", "yes");
    for (int step = 0; step < 3; step++)
        log_step("parent", step);
    pid_t child = fork();
    if (child == 0) {
        for (int step = 0; step < 5; step++)
            log_step("child", step);
        write_nowhere();
    }
    require(WTERMSIG(status_of(child)) == SIGSEGV);
    printf("%d\n", child);
    log_step("parent", 3);
    exit(1);
}

static void silent_child_crashes(void) {
    pid_t child = fork();
    if (child == 0)
        write_nowhere();
    require(WTERMSIG(status_of(child)) == SIGSEGV);
}

static void *log_until_told(void *unused) {
    for (int step = 0; !returned; step++) {
        log_step("thread", step);
        afterlog_annotate("takes", "the lock");
    }
    return unused;
}

static void runs_helpers(void) {
    pthread_t thread = spawn(log_until_told, NULL);
    for (int i = 0; i < 100; i++) {
        pid_t child = fork();
        if (child == 0 && i % 5 < 3)
            log_step("helper", i);
        if (child == 0 && i % 5 != 0 && i % 5 != 4)
            execlp(i % 2 ? "false" : "true", "helper", NULL);
        if (child == 0)
            _exit(i % 5 == 0 ? 0 : 127);
        require(WIFEXITED(status_of(child)));
    }
    pid_t spawned;
    require(posix_spawnp(&spawned, "false", NULL, NULL, (char *[]){"false", NULL}, environ) == 0 &&
            status_of(spawned) != 0);
    returned = 1;
    pthread_join(thread, NULL);
}

static void becomes(void) {
    log_step("before exec", 0);
    execl("/bin/sh", "sh", "-c", argument, NULL);
}

static void daemonizes(void) {
    log_step("parent", 0);
    if (fork() != 0)
        return;
    wait_for_test();
    log_step("daemon", 0);
    write_nowhere();
}

SCENARIOS(SCENARIO(child_crashes), SCENARIO(silent_child_crashes), SCENARIO(runs_helpers),
          SCENARIO(becomes), SCENARIO(daemonizes))
