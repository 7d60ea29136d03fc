/* What programs do that a library with handlers, descriptors and thread state could disturb. */
#include "scenario.h"

#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <malloc.h>
#include <poll.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define CRASHERS 8

static pthread_barrier_t together;
static void *volatile kept;

static void *returns_at_once(void *unused) {
    return unused;
}

NOINLINE static void aborts_in_malloc(void) {
    /* Only with threads does malloc take its lock. */
    pthread_join(spawn(returns_at_once, NULL), NULL);
    log_records();
    char *volatile block = malloc(4000);
    memset(block, 0xff, malloc_usable_size(block) + (size_t)returned + 8);
    kept = malloc(100000); /* line: malloc */
}

static void *overflowing_worker(void *unused) {
    log_records();
    returned = recurse(0);
    return unused;
}

static void overflows_in_worker(void) {
    pthread_attr_t small;
    pthread_t thread;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 20);
    require(pthread_create(&thread, &small, overflowing_worker, NULL) == 0);
    pthread_join(thread, NULL);
}

static void checks_signal_stack(void) {
    stack_t stack;
    require(sigaltstack(NULL, &stack) == 0);
    require(stack.ss_size >= getauxval(51 /* AT_MINSIGSTKSZ */) + (64 << 10));
}

static void *failing_check(void *unused) {
    AFTERLOG_CHECK(unused, "on a small stack, %f", 0.5);
    return unused;
}

static void fails_on_small_stack(void) {
    pthread_attr_t small;
    pthread_t thread;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, (size_t)PTHREAD_STACK_MIN);
    require(pthread_create(&thread, &small, failing_check, NULL) == 0);
    pthread_join(thread, NULL);
}

static pthread_key_t late_key;

static void log_in_every_destructor_round(void *value) {
    AFTERLOG_DEBUG("in a thread's destructor");
    pthread_setspecific(late_key, value);
}

static void *short_life(void *logs_late) {
    AFTERLOG_DEBUG("a short life");
    pthread_setspecific(late_key, logs_late);
    return NULL;
}

static long mapped_kilobytes(void) {
    char text[64] = "";
    int fd = open("/proc/self/statm", O_RDONLY);
    require(read(fd, text, sizeof text - 1) > 0 && close(fd) == 0);
    return strtol(text, NULL, 10) * (getpagesize() / 1024);
}

static void churns_threads(void) {
    pthread_key_create(&late_key, log_in_every_destructor_round);
    long before = 0;
    for (int i = 0; i < 3000; i++) {
        pthread_join(spawn(short_life, *argument ? &late_key : NULL), NULL);
        if (i == 100)
            before = mapped_kilobytes();
    }
    printf("%ld\n", mapped_kilobytes() - before);
    exit(1);
}

static void *crash_together(void *unused) {
    pthread_barrier_wait(&together);
    write_nowhere();
    return unused;
}

static void crashes_everywhere(void) {
    pthread_barrier_init(&together, NULL, CRASHERS);
    for (int i = 1; i < CRASHERS; i++)
        spawn(crash_together, NULL);
    crash_together(NULL);
}

static void *crash_now(void *unused) {
    write_nowhere();
    return unused;
}

static void ends_while_another_thread_is_held(void) {
    spawn(crash_now, NULL);
    wait_for_test();
    if (*argument)
        abort();
}

static int segment_descriptor(void) {
    for (int fd = 0; fd < 1024; fd++) {
        char path[32];
        char target[128] = "";
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        if (readlink(path, target, sizeof target - 1) > 0 && strstr(target, "/dev/shm/afterlog-"))
            return fd;
    }
    return -1;
}

static void truncates_segment(void) {
    log_records();
    wait_for_test();
    require(ftruncate(segment_descriptor(), number_argument()) == 0);
    raise(SIGFPE);
}

static void scribbles_on_segment(void) {
    log_records();
    char junk[4096];
    memset(junk, 0xa5, sizeof junk);
    require(pwrite(segment_descriptor(), junk, sizeof junk, number_argument()) == sizeof junk);
    wait_for_test();
    raise(SIGKILL);
}

static void closes_everything(void) {
    log_records();
    for (int fd = 0; fd < 1024; fd++)
        close(fd);
    for (int fd = 0; fd < 1024; fd++) {
        char name[32];
        snprintf(name, sizeof name, "data/%d", fd);
        if (open(name, O_RDWR | O_CREAT, 0600) < 0)
            break;
    }
    for (int fd = 100; fd < 110; fd++)
        close(fd);
    pthread_join(spawn(failing_check, &late_key), NULL);
    AFTERLOG_WARN("after closing");
    write_nowhere();
}

static void keeps_low_descriptors_free(void) {
    AFTERLOG_ERROR("uses the connection");
    printf("%d\n", dup(STDIN_FILENO));
}

static void log_from_handler(int number) {
    AFTERLOG_DEBUG("in the handler of signal %d", number);
}

static void log_at_exit(void) {
    AFTERLOG_DEBUG("in an exit handler");
}

static bool logs_in_destructor;

__attribute__((destructor)) static void destructor(void) {
    if (logs_in_destructor)
        AFTERLOG_DEBUG("in a destructor");
}

__attribute__((constructor)) static void constructor(void) {
    if (getenv("LOG_IN_CONSTRUCTOR"))
        AFTERLOG_DEBUG("in a constructor");
}

static void logs_everywhere(void) {
    signal(SIGUSR1, log_from_handler);
    raise(SIGUSR1);
    atexit(log_at_exit);
    logs_in_destructor = true;
    exit(1);
}

#define KEEPS_ERRNO(call) \
    errno = EDOM;         \
    call;                 \
    require(errno == EDOM)

static void *try_each_call(void *unused) {
    for (int i = 0; i < 5; i++) {
        KEEPS_ERRNO(AFTERLOG_DEBUG("%s %Lg", "first", 1e30L));
        KEEPS_ERRNO(AFTERLOG_WARN("%m"));
        KEEPS_ERRNO(AFTERLOG_ERROR("error"));
        KEEPS_ERRNO(afterlog_log(AFTERLOG_LEVEL_INFO, NULL, NULL, 0, NULL, "routed"));
        KEEPS_ERRNO(afterlog_annotate("key", "value"));
    }
    KEEPS_ERRNO(afterlog_dump("why"));
    require(!fetestexcept(FE_ALL_EXCEPT));
    return unused;
}

static void keeps_errno(void) {
    pthread_join(spawn(try_each_call, NULL), NULL);
    pid_t child = fork();
    try_each_call(NULL);
    require(child == 0 || status_of(child) == 0);
}

static void warns_into_closed_pipe(void) {
    int ends[2];
    require(pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) >= 0 && close(ends[0]) == 0);
    AFTERLOG_ERROR("nobody listens");
}

static void fails_with_full_stderr(void) {
    static const char block[4096];
    int ends[2];
    require(pipe2(ends, O_NONBLOCK) == 0);
    while (write(ends[1], block, sizeof block) > 0)
        continue;
    require(fcntl(ends[1], F_SETFL, 0) == 0 && dup2(ends[1], STDERR_FILENO) >= 0);
    AFTERLOG_FATAL("nobody reads");
}

static void *log_while_cancelled(void *unused) {
    pthread_cancel(pthread_self());
    AFTERLOG_ERROR("a log call is no cancellation point");
    returned = 1;
    pthread_testcancel();
    return unused;
}

static void is_cancelled(void) {
    void *result;
    pthread_join(spawn(log_while_cancelled, NULL), &result);
    require(result == PTHREAD_CANCELED && returned);
}

static void waits_in_ppoll(void) {
    sigset_t mask;
    sigfillset(&mask);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    raise(SIGTERM);
    sigemptyset(&mask);
    ppoll(NULL, 0, NULL, &mask);
}

static void forbids_tracing(void) {
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    log_records();
    write_nowhere();
}

SCENARIOS(SCENARIO(aborts_in_malloc), SCENARIO(overflows_in_worker), SCENARIO(checks_signal_stack),
          SCENARIO(fails_on_small_stack), SCENARIO(churns_threads), SCENARIO(crashes_everywhere),
          SCENARIO(ends_while_another_thread_is_held), SCENARIO(truncates_segment),
          SCENARIO(scribbles_on_segment), SCENARIO(closes_everything),
          SCENARIO(keeps_low_descriptors_free), SCENARIO(logs_everywhere), SCENARIO(keeps_errno),
          SCENARIO(warns_into_closed_pipe), SCENARIO(fails_with_full_stderr),
          SCENARIO(is_cancelled), SCENARIO(waits_in_ppoll), SCENARIO(forbids_tracing))
