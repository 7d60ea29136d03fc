/* Signal handlers of the program's own. With HANDLER=NAME, that one is there before afterlog's. */
#include "scenario.h"

#include <setjmp.h>
#include <sys/mman.h>

static struct sigaction before_ours;
static char *guarded_page;
static sigjmp_buf recovery;

static void give_up(int number) {
    signal(number, SIG_DFL);
    raise(number);
}

static void fix(int number, siginfo_t *info, void *context) {
    if (guarded_page && info->si_addr == guarded_page)
        mprotect(guarded_page, 1, PROT_READ | PROT_WRITE);
    else if (before_ours.sa_flags & SA_SIGINFO)
        before_ours.sa_sigaction(number, info, context);
    else
        signal(number, SIG_DFL);
}

static void report_and_give_up(int number, siginfo_t *info, void *context) {
    say(info->si_code == SEGV_MAPERR && !info->si_addr && context ? "original siginfo\n"
                                                                  : "wrong siginfo\n");
    give_up(number);
}

static void end_process(int number, siginfo_t *info, void *context) {
    (void)number;
    (void)info;
    (void)context;
    if (strcmp(argument, "abort") == 0)
        abort();
    if (strcmp(argument, "_exit") == 0)
        _exit(1);
    exit(1);
}

static void jump_out(int number, siginfo_t *info, void *context) {
    (void)number;
    (void)info;
    (void)context;
    siglongjmp(recovery, 1);
}

static void note_and_chain(int number, siginfo_t *info, void *context) {
    say("handled\n");
    if (before_ours.sa_flags & SA_SIGINFO)
        before_ours.sa_sigaction(number, info, context);
}

static void install(const char *name, int flags) {
    static const struct {
        const char *name;
        int signal;
        void (*handler)(int, siginfo_t *, void *);
    } handlers[] = {{"fix", SIGSEGV, fix},
                    {"report", SIGSEGV, report_and_give_up},
                    {"end", SIGSEGV, end_process},
                    {"jump", SIGSEGV, jump_out},
                    {"term", SIGTERM, note_and_chain},
                    {"abort", SIGABRT, note_and_chain}};
    for (size_t i = 0; i < sizeof handlers / sizeof handlers[0]; i++)
        if (strcmp(name, handlers[i].name) == 0)
            sigaction(handlers[i].signal,
                      &(struct sigaction){.sa_sigaction = handlers[i].handler,
                                          .sa_flags = SA_SIGINFO | flags},
                      &before_ours);
}

static void install_early(int argc, char **argv, char **environment) {
    (void)argc;
    (void)argv;
    for (; *environment; environment++)
        if (strncmp(*environment, "HANDLER=", strlen("HANDLER=")) == 0)
            install(*environment + strlen("HANDLER="), 0);
}
__attribute__((section(".preinit_array"),
               used)) static void (*const early)(int, char **, char **) = install_early;

static void install_late(void) {
    const char *name = getenv("LATE_HANDLER");
    if (name)
        install(name, getenv("ONE_SHOT") ? (int)SA_RESETHAND : 0);
    log_records();
}

static void segv(void) {
    install_late();
    write_nowhere();
}

static void faults_on_purpose(void) {
    install_late();
    guarded_page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 2000; i++) {
        *(volatile char *)guarded_page = 1;
        mprotect(guarded_page, 1, PROT_NONE);
    }
    if (*argument)
        write_nowhere();
}

static void jumps_then_exits(void) {
    if (sigsetjmp(recovery, 1) == 0)
        write_nowhere();
    exit(number_argument());
}

static void raises(void) {
    install_late();
    raise(number_argument());
    say("went on\n");
}

NOINLINE static void aborts(void) {
    abort(); /* line: abort */
}

static void restores(void) {
    afterlog_restore_signals();
    struct sigaction now;
    require(sigaction(SIGSEGV, NULL, &now) == 0 && now.sa_sigaction == report_and_give_up);
    require(sigaction(SIGTERM, NULL, &now) == 0 && now.sa_handler == SIG_DFL);
}

SCENARIOS(SCENARIO(segv), SCENARIO(faults_on_purpose), SCENARIO(jumps_then_exits), SCENARIO(raises),
          SCENARIO(aborts), SCENARIO(restores))
