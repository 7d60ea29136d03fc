/*
 * Programs that a recorder could harm. It is built twice: linked, and as `undisturbed-bare` with
 * stdio in place of the log calls.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "scenario.h"

#ifdef BARE
#define NOTE(format, ...) printf(format "\n", __VA_ARGS__)
#define WARN(text) fputs(text "\n", stderr)
#else
#define NOTE AFTERLOG_INFO
#define WARN AFTERLOG_WARN
#endif

#define CROWD 256

static pthread_barrier_t together;

static void fill_three_quarters_of_shm(void) {
    struct statfs space;
    require(statfs("/dev/shm", &space) == 0);
    size_t size = space.f_blocks * (size_t)space.f_bsize / 4 * 3;
    int fd = shm_open("/buffer", O_RDWR | O_CREAT, 0600);
    require(ftruncate(fd, (off_t)size) == 0 && shm_unlink("/buffer") == 0);
    memset(mmap(NULL, size, PROT_WRITE, MAP_SHARED, fd, 0), 1, size);
}

static void *speak_and_stay(void *number) {
    NOTE("thread %d", (int)(intptr_t)number);
    pthread_barrier_wait(&together);
    while (!returned)
        pause();
    return NULL;
}

static void crowds_with_threads(void) {
    if (strcmp(argument, "closed") == 0)
        closefrom(STDERR_FILENO + 1);
    pthread_barrier_init(&together, NULL, CROWD + 1);
    for (intptr_t i = 0; i < CROWD; i++)
        spawn(speak_and_stay, (void *)i);
    pthread_barrier_wait(&together);
    fill_three_quarters_of_shm();
    exit(3);
}

/* The last child to start crashes. */
static void crowds_with_processes(void) {
    int ready[2];
    int go[2];
    char byte;
    pid_t child = 0;
    require(pipe(ready) == 0 && pipe(go) == 0);
    for (int i = 0; i < CROWD; i++) {
        if ((child = fork()) == 0) {
            NOTE("process %d", i);
            close(go[1]);
            require(write(ready[1], "", 1) == 1 && read(go[0], &byte, 1) == 0);
            if (i == CROWD - 1)
                write_nowhere();
            exit(0);
        }
        require(read(ready[0], &byte, 1) == 1);
    }
    fill_three_quarters_of_shm();
    close(go[1]);
    require(WTERMSIG(status_of(child)) == SIGSEGV);
    while (wait(NULL) > 0)
        continue;
}

static void floods_then_crashes(void) {
    WARN("the only warning");
    NOTE("the only %s", "note");
    for (int i = 0; i < 30000; i++) {
        if (strcmp(argument, "notes") == 0)
            NOTE("line %d of a flood", i);
        else if (strcmp(argument, "warnings") == 0)
            WARN("a line of a flood");
#ifndef BARE
        else
            afterlog_trace_end(afterlog_trace_span("flood"), 0);
#endif
    }
    write_nowhere();
}

static int sockets[2];

static void *wait_in_epoll(void *unused) {
    int poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    require(epoll_ctl(poller, EPOLL_CTL_ADD, sockets[0], &event) == 0);
    require(epoll_wait(poller, &event, 1, -1) == 1);
    return unused;
}

static void *wait_in_timed_recv(void *unused) {
    char byte;
    require(recv(sockets[0], &byte, 1, MSG_PEEK) == 1);
    return unused;
}

static void *wait_for_signal(void *signals) {
    require(sigwaitinfo(signals, NULL) == SIGUSR1);
    return NULL;
}

static void waits_in_fragile_calls(void) {
    static sigset_t signals;
    struct timeval timeout = {.tv_sec = 100};
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    require(setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);
    const pthread_t threads[] = {spawn(wait_in_epoll, NULL), spawn(wait_in_timed_recv, NULL),
                                 spawn(wait_for_signal, &signals)};
    wait_for_test();
    require(write(sockets[1], "", 1) == 1 && kill(getpid(), SIGUSR1) == 0);
    for (size_t i = 0; i < sizeof threads / sizeof *threads; i++)
        pthread_join(threads[i], NULL);
}

/* It acts when the test says so, which is when the crash is being saved. */
NOINLINE static void *end_well_after_crash(void *unused) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    pthread_barrier_wait(&together);
    char byte;
    returned = (int)read(STDIN_FILENO, &byte, 1);
    close(creat("went-on", 0600));
    if (strcmp(argument, "exec") == 0)
        execl("/bin/true", "true", NULL);
    if (strcmp(argument, "syscall") == 0)
        syscall(SYS_exit_group, 0);
    quick_exit(0);
    return unused;
}

static void crashes_beside_a_thread_that_ends_well(void) {
    pthread_barrier_init(&together, NULL, 2);
    spawn(end_well_after_crash, NULL);
    pthread_barrier_wait(&together);
    write_nowhere();
}

static void use_two_megabytes(int number) {
    volatile char frame[2 << 20];
    for (size_t at = sizeof frame; at > 0; at -= 1024)
        frame[at - 1] = (char)number;
    returned = 1;
}

static void *raise_to_large_handler(void *unused) {
    NOTE("raising %d", SIGUSR1);
    raise(SIGUSR1);
    return unused;
}

static void handles_with_a_large_frame(void) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = use_two_megabytes, .sa_flags = SA_ONSTACK},
              NULL);
    raise_to_large_handler(NULL);
    pthread_join(spawn(raise_to_large_handler, NULL), NULL);
    require(returned);
}

NOINLINE static void note_as(const char *who, int first, int count) {
    for (int i = first; i < first + count; i++)
        NOTE("%s %d", who, i);
}

static void forks_without_handlers(void) {
    note_as("record", 0, 10);
    pid_t child = *argument ? (pid_t)syscall(SYS_clone, SIGCHLD, 0L, 0L, 0L, 0L) : _Fork();
    if (child == 0) {
        note_as("a child with a longer name", 0, 500);
        write_nowhere();
    }
    require(WTERMSIG(status_of(child)) == SIGSEGV);
    note_as("record", 10, 10);
    abort();
}

static void waits(void) {
    NOTE("waiting %d", 1);
    wait_for_test();
}

SCENARIOS(SCENARIO(crowds_with_threads), SCENARIO(crowds_with_processes),
          SCENARIO(floods_then_crashes), SCENARIO(waits_in_fragile_calls),
          SCENARIO(crashes_beside_a_thread_that_ends_well), SCENARIO(handles_with_a_large_frame),
          SCENARIO(forks_without_handlers), SCENARIO(waits))
