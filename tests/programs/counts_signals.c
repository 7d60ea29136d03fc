/*
 * Prints "NUMBER VALUE SENDER" for each signal that it gets, and ends at SIGRTMAX. `run` keeps the
 * order of signals, so one that is sent to it last shows that no repeat is still to come.
 */
#include "scenario.h"

static void on_signal(int number, siginfo_t *info, void *context) {
    (void)context;
    if (number == SIGRTMAX)
        _exit(EXIT_SUCCESS);
    char line[64];
    snprintf(line, sizeof line, "<%d %d %d>\n", number, info->si_value.sival_int, info->si_pid);
    say(line);
}

static void take_signals(void) {
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigfillset(&action.sa_mask);
    for (int number = 1; number <= SIGRTMAX; number++)
        sigaction(number, &action, NULL);
}

static void await_signals(void) {
    printf("pid %d parent %d\nready\n", getpid(), getppid());
    fflush(stdout);
    /* A test that fails leaves nothing for long. */
    for (time_t end = time(NULL) + 300; time(NULL) < end;)
        sleep(1);
}

static void stays(void) {
    take_signals();
    await_signals();
}

static void leaves_group(void) {
    require(setpgid(0, 0) == 0);
    stays();
}

static void leaves_session(void) {
    require(setsid() > 0);
    stays();
}

static void changes_user(void) {
    require(setuid(number_argument()) == 0);
    stays();
}

static void signals_its_group(void) {
    take_signals();
    kill(0, SIGUSR1);
    await_signals();
}

static void signals_its_parent(void) {
    take_signals();
    kill(getppid(), SIGUSR1);
    await_signals();
}

static void can_be_stopped(void) {
    take_signals();
    signal(SIGTSTP, SIG_DFL);
    await_signals();
}

static volatile sig_atomic_t requests;

static void on_request(int number) {
    (void)number;
    if (requests++)
        _exit(1);
}

/* At the first request it takes half a second to save its work, and at the second it gives up. */
static void checkpoints(void) {
    static const int signals[] = {SIGTERM, SIGINT, SIGUSR1};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        signal(signals[i], on_request);
    say("ready\n");
    while (!requests)
        usleep(10000);
    usleep(500000);
    say("checkpoint written\n");
}

SCENARIOS(SCENARIO(stays), SCENARIO(leaves_group), SCENARIO(leaves_session), SCENARIO(changes_user),
          SCENARIO(signals_its_group), SCENARIO(signals_its_parent), SCENARIO(can_be_stopped),
          SCENARIO(checkpoints))
