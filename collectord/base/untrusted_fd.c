#include "collectord/base/untrusted_fd.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#define IO_TIMEOUT_US 2000
#define CLOSER_STACK_SIZE ((size_t)256 << 10)

bool is_shared_memory(int fd) {
    return fcntl(fd, F_GET_SEALS) >= 0;
}

static void interrupt(int number) {
    (void)number;
}

static void set_timer(suseconds_t interval_us) {
    struct timeval interval = {.tv_usec = interval_us};
    setitimer(ITIMER_REAL, &(struct itimerval){interval, interval}, NULL);
}

void io_timeout_begin(void) {
    static bool has_handler;
    if (!has_handler)
        has_handler =
            sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt, .sa_flags = SA_RESTART},
                      NULL) == 0;
    set_timer(IO_TIMEOUT_US);
}

void io_timeout_end(void) {
    set_timer(0);
}

static void *close_now(void *fd) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    setsockopt((int)(intptr_t)fd, SOL_SOCKET, SO_LINGER, &(struct linger){0},
               sizeof(struct linger));
    close((int)(intptr_t)fd);
    return NULL;
}

void close_untrusted(int fd) {
    if (fd < 0)
        return;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, CLOSER_STACK_SIZE);
    pthread_t closer;
    if (is_shared_memory(fd) ||
        pthread_create(&closer, &attributes, close_now, (void *)(intptr_t)fd) != 0)
        close(fd);
    pthread_attr_destroy(&attributes);
}
