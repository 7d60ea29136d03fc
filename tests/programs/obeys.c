/* Logs as it is told on its input, a command a line, and echoes each once it is done. */
#include "scenario.h"

#include <sys/time.h>

#define RACERS 3

static int count;
static int next_number;

static void log_some(void) {
    for (int i = 0; i < count; i++)
        AFTERLOG_DEBUG("record %d", next_number++);
}

static void *log_as_helper(void *unused) {
    pthread_setname_np(pthread_self(), "helper");
    for (int i = 0; i < count; i++)
        AFTERLOG_INFO("helper %d", i);
    __atomic_store_n(&returned, 1, __ATOMIC_RELEASE);
    for (;;)
        pause();
    return unused;
}

static void start_helper(void) {
    returned = 0;
    spawn(log_as_helper, NULL);
    while (!__atomic_load_n(&returned, __ATOMIC_ACQUIRE))
        sched_yield();
}

static void log_from_handler(int number) {
    (void)number;
    AFTERLOG_DEBUG("handler %d", __atomic_fetch_add(&next_number, 1, __ATOMIC_RELAXED));
}

/* In bursts, so that a reader is sometimes at the writer's heels and sometimes left behind. */
static void *race(void *racer) {
    for (int i = 0; i < count; i++) {
        AFTERLOG_DEBUG("racer%d %d %.*s", (int)(intptr_t)racer, i, i % 23,
                       "abcdefghijklmnopqrstuvwxyz");
        if (i % 1000 == 0)
            usleep(1000);
    }
    return NULL;
}

static void run_race(void) {
    pthread_t racers[RACERS];
    for (intptr_t i = 0; i < RACERS; i++)
        racers[i] = spawn(race, (void *)i);
    for (int i = 0; i < RACERS; i++)
        pthread_join(racers[i], NULL);
}

static void run_interrupted(void) {
    signal(SIGALRM, log_from_handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    race(0);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    printf("%d signals\n", next_number);
}

static void go_on_as_child(void) {
    pid_t child = fork();
    if (child)
        _exit(status_of(child) != 0);
    printf("%d\n", getpid());
}

static void close_descriptors(void) {
    for (int fd = STDERR_FILENO + 1; fd < 1024; fd++)
        close(fd);
}

static void *obey(void *unused);

static void leave_main_thread(void) {
    spawn(obey, NULL);
    printf("left\n");
    pthread_exit(NULL);
}

static void exec_through_shell(void) {
    execl("/bin/sh", "sh", "-c", "echo shell; read -r line; exec \"$0\"", argument, NULL);
}

static void *obey(void *unused) {
    static const struct scenario commands[] = {{"log", log_some},
                                               {"helper", start_helper},
                                               {"race", run_race},
                                               {"interrupted", run_interrupted},
                                               {"fork", go_on_as_child},
                                               {"close", close_descriptors},
                                               {"leave", leave_main_thread},
                                               {"exec", exec_through_shell},
                                               {"clear", afterlog_clear}};
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        size_t length = strcspn(line, " \n");
        count = (int)strtol(line + length, NULL, 10);
        for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
            if (strncmp(line, commands[i].name, length) == 0)
                commands[i].play();
        printf("did %s", line);
    }
    return unused;
}

int main(int argc, char **argv) {
    require(argc == 1);
    argument = argv[0];
    setlinebuf(stdout);
    obey(NULL);
    return EXIT_SUCCESS;
}
