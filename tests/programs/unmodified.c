/* A program that knows nothing of afterlog: its ends, its handlers and its children. */
#include "scenario.h"

#include <assert.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <threads.h>

static void segv(void) {
    for (int i = 0; i < RECORD_COUNT; i++)
        printf("record %d\n", i);
    printf("unfinished");
    write_nowhere();
}

static void waits(void) {
    puts("before the wait");
    wait_for_test();
}

NOINLINE static void exits(void) {
    exit(number_argument()); /* line: exit */
}

NOINLINE static void exits_bare(void) {
    _exit(number_argument()); /* line: bare-exit */
}

NOINLINE static void asserts(void) {
    assert(number_argument() == 2 + 2);
    returned = 1;
}

NOINLINE static void prints_bad_string(void) {
    printf("%s %d\n", (const char *)nowhere + 64, 1); /* line: bad-string */
    returned = 1;
}

static void *overflow(void *unused) {
    returned = recurse(0);
    return unused;
}

static void overflows_a_thread(void) {
    pthread_join(spawn(overflow, NULL), NULL);
}

static int overflow_as_iso_thread(void *unused) {
    return overflow(unused) != NULL;
}

static void overflows_an_iso_thread(void) {
    thrd_t thread;
    require(thrd_create(&thread, overflow_as_iso_thread, NULL) == thrd_success);
    returned = thrd_join(thread, NULL);
}

static void reraise(int number) {
    say("own handler\n");
    signal(number, SIG_DFL);
    raise(number);
}

static void exit_quietly(int number) {
    _exit(number == SIGSEGV ? 1 : 0);
}

static void handles_later(void) {
    signal(SIGSEGV, strcmp(argument, "exit") == 0 ? exit_quietly : reraise);
    write_nowhere();
}

static void handles_in_silent_child(void) {
    pid_t child = fork();
    if (child == 0)
        handles_later();
    require(WEXITSTATUS(status_of(child)) == 1);
}

static void *sleep_forever(void *unused) {
    while (!returned)
        pause();
    return unused;
}

/* With a second thread, free() holds its lock when it finds out. */
static void frees_twice(void) {
    spawn(sleep_forever, NULL);
    signal(SIGABRT, reraise);
    void *volatile block = malloc(5000);
    void *volatile fence = malloc(5000);
    free(block);
    free(block); /* NOLINT(clang-analyzer-unix.Malloc) */
    free(fence);
}

static void handles_termination(void) {
    signal(SIGTERM, strcmp(argument, "exit") == 0 ? exit_quietly : reraise);
    wait_for_test();
}

static void resets(void) {
    signal(SIGSEGV, SIG_IGN);
    signal(SIGSEGV, SIG_DFL);
    write_nowhere();
}

static void print_disposition(int number) {
    struct sigaction now;
    require(sigaction(number, NULL, &now) == 0);
    printf("%d: %s %#x %d\n", number,
           now.sa_handler == SIG_DFL   ? "default"
           : now.sa_handler == SIG_IGN ? "ignored"
           : now.sa_handler == reraise ? "mine"
                                       : "a stranger's",
           now.sa_flags & (SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER | SA_RESETHAND),
           sigismember(&now.sa_mask, SIGUSR1));
}

/* As Python's subprocess does. */
NOINLINE static void reset_in_child_of_vfork(int number) {
    if (vfork() == 0) {          /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
        signal(number, SIG_DFL); /* NOLINT(clang-analyzer-unix.Vfork) */
        _exit(0);
    }
}

static void shows_dispositions(void) {
    static const int numbers[] = {SIGSEGV, SIGABRT, SIGTERM, SIGSYS, SIGINT};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        int number = numbers[i];
        print_disposition(number);
        require(signal(number, reraise) == SIG_DFL);
        print_disposition(number);
        struct sigaction action = {.sa_handler = reraise, .sa_flags = SA_NODEFER};
        sigaddset(&action.sa_mask, SIGUSR1);
        struct sigaction old;
        require(sigaction(number, &action, &old) == 0 && old.sa_handler == reraise);
        print_disposition(number);
        reset_in_child_of_vfork(number);
        require(sysv_signal(number, SIG_IGN) == reraise);
        print_disposition(number);
    }
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    require(siginterrupt(SIGXCPU, 1) == 0 && signal(SIGXCPU, reraise) != SIG_ERR);
#pragma GCC diagnostic pop
    print_disposition(SIGXCPU);
    require(sigaction(SIGKILL, &(struct sigaction){.sa_handler = reraise}, NULL) < 0);
    fflush(stdout);
    execlp("grep", "grep", "SigIgn", "/proc/self/status", NULL);
}

static char *page;

static void unprotect(int number, siginfo_t *info, void *context) {
    (void)context;
    if (info->si_addr != page)
        abort();
    require(number == SIGSEGV && mprotect(page, 1, PROT_WRITE) == 0);
}

static void fixes_faults(void) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = unprotect, .sa_flags = SA_SIGINFO},
              NULL);
    page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 1000; i++) {
        *(volatile char *)page = 1;
        mprotect(page, 1, PROT_NONE);
    }
    if (*argument)
        write_nowhere();
}

static void ends_its_child(void) {
    int ready[2];
    require(pipe(ready) == 0);
    pid_t child = fork();
    if (child == 0) {
        if (number_argument() < 0)
            signal(SIGTERM, reraise);
        say("child\n");
        require(write(ready[1], "", 1) == 1);
        for (;;)
            pause();
    }
    require(read(ready[0], ready, 1) == 1 && kill(child, abs(number_argument())) == 0);
    require(WIFSIGNALED(status_of(child)));
}

static void clones(void) {
    say("record 0\n");
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0L, 0L, 0L, 0L);
    if (child == 0) {
        say("a much longer line, from a child that ran no fork handler\n");
        _exit(0);
    }
    status_of(child);
    say("record 1\n");
    write_nowhere();
}

/* Until its parent ends. */
NOINLINE static _Noreturn void idle_as_fork(int started, int lifeline) {
    char byte;
    require(write(started, "", 1) == 1);
    returned = read(lifeline, &byte, 1) < 0;
    _exit(EXIT_SUCCESS);
}

/* The first of them prints, and the second forks again. */
static void keeps_forks(void) {
    int started[2];
    int lifeline[2];
    require(pipe(started) == 0 && pipe(lifeline) == 0);
    for (int i = 0; i < number_argument(); i++) {
        if (fork() != 0)
            continue;
        close(lifeline[1]);
        if (i == 0)
            say("worker is up\n");
        require(i != 1 || fork() >= 0);
        idle_as_fork(started[1], lifeline[0]);
    }
    char byte;
    for (int i = 0; i <= number_argument(); i++)
        require(read(started[0], &byte, 1) == 1);
    wait_for_test();
}

static void *report_like_rocm(void *unused) {
    fprintf(stderr, "%s\n", argument);
    abort();
    return unused;
}

static void aborts_like_rocm(void) {
    pthread_join(spawn(report_like_rocm, NULL), NULL);
}

SCENARIOS(SCENARIO(aborts_like_rocm), SCENARIO(segv), SCENARIO(waits), SCENARIO(exits),
          SCENARIO(exits_bare), SCENARIO(asserts), SCENARIO(prints_bad_string),
          SCENARIO(overflows_a_thread), SCENARIO(handles_later), SCENARIO(handles_termination),
          SCENARIO(resets), SCENARIO(shows_dispositions), SCENARIO(fixes_faults),
          SCENARIO(ends_its_child), SCENARIO(clones), SCENARIO(overflows_an_iso_thread),
          SCENARIO(handles_in_silent_child), SCENARIO(frees_twice), SCENARIO(keeps_forks))
