/* A program that knows nothing of afterlog: the ways in which it prints. Each ends with code 1. */
#include "scenario.h"

#include <err.h>
#include <errno.h>
#include <error.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/uio.h>

#define LONG_LINE 10000

static void each_call(void) {
    int count = 0;
    require(printf("printf %d", 1) == 8 && fprintf(stdout, " and %s\n", "fprintf") == 13);
    require(puts("puts") >= 0 && fputs("fputs, ", stdout) >= 0 &&
            fwrite("fwrite\n", 7, 1, stdout) == 1);
    require(putchar('p') == 'p' && fputc(0x175, stdout) == 'u' && putc('\n', stdout) == '\n');
    for (const char *c = "inline putc\n"; *c; c++, count++)
        putc_unlocked(*c, stdout);
    fputs_unlocked("unlocked\n", stdout);
    errno = ENOENT;
    printf("%m %d\n", count);
    require(errno == ENOENT);
    fflush(stdout);
    perror("perror");
    fprintf(stderr, "to %s\n", "stderr");
    dprintf(STDOUT_FILENO, "dprintf %d\n", 2);
    say("write, ");
    require(writev(STDOUT_FILENO, (struct iovec[]){{"wri", 3}, {"tev\nlast", 8}}, 2) == 11);
    require(write(STDOUT_FILENO, (char *)nowhere + 64, 1) < 0 && errno == EFAULT);
    exit(1);
}

static void odd_lines(void) {
    static const char binary[2000] = "\n\n\n";
    printf("%0*d\n", LONG_LINE, 7);
    for (int i = 0; i < LONG_LINE; i++)
        fputs("x", stdout);
    puts("");
    for (int i = 0; i <= 1000; i++)
        printf(i % 2 ? "\r%d steps" : "%d steps\r", i);
    puts("");
    puts("\033[1;31mred\033[0m and plain\r");
    fwrite("\0\n\0\0after NULs\n", 1, 15, stdout);
    fwrite(binary, 1, sizeof binary, stdout);
    exit(1);
}

static void inline_only(void) {
    for (int i = 0; i < RECORD_COUNT; i++) {
        char line[32];
        snprintf(line, sizeof line, "record %d\n", i);
        for (const char *c = line; *c; c++)
            putc_unlocked(*c, stdout);
    }
    write_nowhere();
}

/* $WAY is how: by "printf", "puts", or "write" of whole buffers. */
static void floods(void) {
    const char *way = getenv("WAY") ?: "";
    static char block[1 << 16];
    size_t used = 0;
    for (int i = 0; i < 3000000; i++) {
        if (strcmp(way, "printf") == 0) {
            printf("line %0*d\n", i % 10000 ? 1 : 3000, i);
            continue;
        }
        int length = sprintf(block + used, "line %d%s", i, *way == 'p' ? "" : "\n");
        if (*way == 'p')
            puts(block);
        else if ((used += (size_t)length) > sizeof block - 32 || i == 2999999)
            used -= (size_t)write(STDOUT_FILENO, block, used);
    }
    puts("the last word");
    if (!getenv("SURVIVES"))
        write_nowhere();
}

static void *print_lines(void *name) {
    for (int i = 0; i < RECORD_COUNT; i++) {
        printf("%s %d\n", (const char *)name, i);
        puts(name);
    }
    return NULL;
}

static void threads(void) {
    pthread_t other = spawn(print_lines, "other");
    print_lines("main");
    pthread_join(other, NULL);
    exit(1);
}

static void closes(void) {
    stdout = fopen("elsewhere", "w");
    puts("moved");
    fclose(stdout);
    require(fclose(stderr) == 0 && fprintf(stderr, "x%d\n", 1) < 0);
    exit(1);
}

static void swaps(void) {
    FILE *original = stdout;
    puts("before");
    stdout = fopen("elsewhere", "w");
    puts("moved");
    stdout = original;
    printf("back %d", 1);
    puts("");
    exit(1);
}

static void fails_to_flush(void) {
    require(freopen("/dev/full", "w", stdout) && setvbuf(stdout, NULL, _IOLBF, 0) == 0);
    static const char *volatile line = "line\n";
    for (int i = 0; i < 3; i++)
        require(printf("line %d\n", i) < 0 && errno == ENOSPC);
    for (int i = 0; i < 3; i++)
        require(fputs(line, stdout) == EOF && errno == ENOSPC);
    require(printf("unflushed %d", 1) == 11);
    exit(1);
}

static void on_terminal(void) {
    printf("%d %d\n", isatty(STDOUT_FILENO), isatty(STDERR_FILENO));
    say("after the line buffer\n");
    exit(1);
}

static void library_lines(void) {
    printf("n1:42:43 [0] NCCL INFO ring %d", 0);
    puts(" is ready");
    printf("result %d\nn1:42:43 [0] NCCL INFO between\nresult 2\n", 1);
    fputs("MIOpen(HIP): Info2 [Run] detail", stderr);
    fputc('\n', stderr);
    fputs("MIOpen(HIP): Warning [FindDb] stale\n", stderr);
    fflush(stdout);
    say("n1:42:43 [0] NCCL INFO by write\nresult 3\n");
    if (*argument)
        printf("\nn1:42:43 [0] init.cc:88 NCCL WARN no route\n"); /* line: nccl */
    returned = 1;
}

static long peak_kib(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

static void huge_text(void) {
    enum {
        SIZE = 64 << 20
    };
    char *text = memset(calloc(SIZE + 1, 1), 'x', SIZE);
    long before = peak_kib();
    errno = EDOM;
    require(printf("first\n%s\n", text) == SIZE + 7 && fflush(stdout) == 0);
    require(dprintf(STDOUT_FILENO, "%s\n", text) == SIZE + 1);
    require(peak_kib() - before < SIZE / 1024 / 8);
    require(printf("%.2000s\nafter %d\n", text, 1) == 2009);
    exit(1);
}

static void print_long_alarm(int number) {
    fprintf(stderr, "%2000d alarm\n", number);
    returned++;
}

static void *idle(void *unused) {
    return pause() ? unused : NULL;
}

/* With a second thread malloc() takes its lock, which a handler's own call would wait for. */
static void interrupts_malloc(void) {
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    spawn(idle, NULL);
    pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
    signal(SIGALRM, print_long_alarm);
    while (returned < 300) {
        int seen = returned;
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 100}, NULL);
        while (returned == seen) {
            void *volatile block = malloc(5000);
            free(block);
        }
    }
}

static void complains(void) {
    printf("buffered\n");
    errno = ENOENT;
    warn("warn %d", 1);
    warnx("warnx %m");
    warn(NULL);
    error(0, EACCES, "error %d", 2);
    error_at_line(0, 0, "input.txt", 7, "at %s", "line");
    error(0, 0, "%02000d", 3);
    require(errno == ENOENT && error_message_count == 3);
    FILE *own = fdopen(STDERR_FILENO, "w");
    fprintf(own, "own %s\n", "stream");
    fflush(own);
    if (*argument)
        err(3, "err");
    error(4, 0, "last");
}

SCENARIOS(SCENARIO(complains), SCENARIO(huge_text), SCENARIO(interrupts_malloc),
          SCENARIO(each_call), SCENARIO(odd_lines), SCENARIO(inline_only), SCENARIO(threads),
          SCENARIO(closes), SCENARIO(swaps), SCENARIO(fails_to_flush), SCENARIO(on_terminal),
          SCENARIO(library_lines), SCENARIO(floods))
