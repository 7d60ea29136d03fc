/*
 * Real children write rings through the macros, and are read while they run or after they are
 * killed. It needs only libc and cmocka, so that it also runs on another architecture.
 */
#include <afterlog.h>
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shm/base/util.h"
#include "shm/format/names.h"
#include "shm/read/history.h"
#include "tests/support/check.h"

#define WRITERS_MAX 3
#define KILLS 200
#define DEADLINE_SECONDS 120
#define LONGEST_TEXT 3000
#define SIGNAL_WRITER 1
#define MIRROR_SIZE ((size_t)4 << 20)

/* Shared with the child. */
static struct {
    char segment_path[64];
    uint64_t completed[WRITERS_MAX]; /* calls that have returned */
    uint64_t allowed;                /* calls that write_on_demand() may make */
} * shared;

static char alphabet[LONGEST_TEXT + 27];

/* Each record's text follows from its number, so a torn or stale one cannot pass. */
static const char *text_of(uint64_t number) {
    size_t length = number % 97 == 0 ? LONGEST_TEXT - number % 26 : number * 7 % 61;
    return alphabet + sizeof alphabet - 1 - length;
}

static void write_next(int writer) {
    uint64_t number = shared->completed[writer];
    if (number % 3 == 0)
        AFTERLOG_DEBUG("%d %lu %lx %s|%s", writer, number, ~number, text_of(number),
                       text_of(number));
    else if (number % 3 == 1)
        AFTERLOG_DEBUG("%d %lu %lx", writer, number, ~number);
    else
        afterlog_log(AFTERLOG_LEVEL_INFO, NULL, NULL, 0, NULL, "%d %lu %lx", writer, number,
                     ~number);
    store_release(&shared->completed[writer], number + 1);
}

static void *write_forever(void *writer) {
    for (;;)
        write_next((int)(intptr_t)writer);
    return NULL;
}

static void publish_segment_path(void) {
    afterlog_annotate("makes", "the segment");
    DIR *descriptors = opendir("/proc/self/fd");
    char target[sizeof shared->segment_path];
    for (struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
        ssize_t length = readlinkat(dirfd(descriptors), entry->d_name, target, sizeof target - 1);
        target[length > 0 ? length : 0] = '\0';
        if (strstr(target, "/" SEGMENT_NAME_PREFIX))
            memcpy(shared->segment_path, target, sizeof target);
    }
}

struct child {
    pid_t pid;
    int fd;
    uint64_t id;
};

static struct child start_child(void (*work)(void)) {
    memset(shared, 0, sizeof *shared);
    int ready[2];
    assert_int_equal(pipe(ready), 0);
    struct child child = {.pid = fork()};
    if (child.pid == 0) {
        alarm(DEADLINE_SECONDS);
        publish_segment_path();
        close(ready[1]);
        work();
        raise(SIGKILL);
    }
    close(ready[1]);
    assert_int_equal(read(ready[0], &(char){0}, 1), 0);
    close(ready[0]);
    child.fd = open(shared->segment_path, O_RDONLY);
    skip_unless(child.fd >= 0 || kill(child.pid, SIGKILL) < 0,
                "/dev/shm is full, so the segment has no name");
    unlink(shared->segment_path);
    child.id = strtoull(strrchr(shared->segment_path, '-') + 1, NULL, 16);
    return child;
}

static void await_death(const struct child *child) {
    int status;
    assert_int_equal(waitpid(child->pid, &status, 0), child->pid);
    assert_int_equal(status, SIGKILL);
}

struct findings {
    uint64_t first[WRITERS_MAX];
    uint64_t end[WRITERS_MAX]; /* the last number + 1 */
    uint64_t count;
    struct losses losses;
};

static void check_record(const struct history_record *record, struct findings *findings) {
    char *rest;
    size_t writer = strtoul(record->message, &rest, 10);
    uint64_t number = strtoull(rest, NULL, 10);
    assert_in_range(writer, 0, WRITERS_MAX - 1);
    char expected[2 * LONGEST_TEXT + 64];
    int length = snprintf(expected, sizeof expected, "%zu %lu %lx", writer, number, ~number);
    if (number % 3 == 0)
        snprintf(expected + length, sizeof expected - (size_t)length, " %s|%s", text_of(number),
                 text_of(number));
    assert_string_equal(record->message, expected);

    if (findings->end[writer])
        assert_int_equal(number, findings->end[writer]);
    else
        findings->first[writer] = number;
    findings->end[writer] = number + 1;
    findings->count++;
}

/* Every record must be whole, and follow its writer's previous one. */
static struct findings
read_with(const struct child *child,
          const struct ring_aside *(*set_aside)(const struct segment_reader *)) {
    static struct segment_reader reader;
    struct stat status;
    assert_int_equal(fstat(child->fd, &status), 0);
    void *base = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, child->fd, 0);
    assert_int_equal(segment_reader_init(&reader, base, (size_t)status.st_size, child->id), 0);
    reader.header.size = min_size(reader.header.size, reader.size);
    struct history *history =
        history_new(&reader, set_aside ? set_aside(&reader) : NULL, set_aside != NULL);
    munmap(base, (size_t)status.st_size);

    struct findings findings = {.count = 0};
    uint64_t ticks = 0;
    for (struct history_record record; history_next(history, &record); ticks = record.ticks) {
        assert_true(record.ticks >= ticks);
        check_record(&record, &findings);
    }
    findings.losses = history_losses(history);
    history_free(history);
    assert_int_equal(findings.losses.damaged, 0);
    return findings;
}

static struct findings read_child(const struct child *child) {
    return read_with(child, NULL);
}

/* The writers' progress is the event. Their alarm is the deadline. */
static void await_progress(const struct child *child, int writer, uint64_t count) {
    while (load_acquire(&shared->completed[writer]) < count) {
        assert_int_equal(waitpid(child->pid, NULL, WNOHANG), 0);
        sched_yield();
    }
}

static void two_threads(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, write_forever, (void *)2);
    write_forever(0);
}

TEST(a_kill_at_any_moment_tears_nothing_and_leaves_no_gap) {
    uint64_t seed = 20261225;
    uint64_t incomplete = 0;
    for (int kills = 0; kills < KILLS; kills++) {
        struct child child = start_child(two_threads);
        await_progress(&child, 0, 1 + random_below(&seed, 20000));
        kill(child.pid, SIGKILL);
        await_death(&child);
        struct findings findings = read_child(&child);
        close(child.fd);
        uint64_t total = 0;
        for (size_t writer = 0; writer < WRITERS_MAX; writer++) {
            assert_in_range(findings.end[writer], shared->completed[writer],
                            shared->completed[writer] + 1);
            total += findings.end[writer];
        }
        assert_int_equal(findings.count + findings.losses.overwritten, total);
        assert_in_range(findings.losses.incomplete, 0, 2);
        incomplete += findings.losses.incomplete;
    }
    print_message("result: %d kills caught %lu records between reserve and commit\n", KILLS,
                  incomplete);
}

TEST(a_running_writer_is_read_without_a_torn_record) {
    struct child child = start_child(two_threads);
    uint64_t count = 0;
    for (int reads = 0; reads < 60 || !count; reads++) {
        await_progress(&child, 0, load_acquire(&shared->completed[0]) + 1);
        count += read_child(&child).count;
    }
    kill(child.pid, SIGKILL);
    await_death(&child);
    close(child.fd);
}

/* With pauses, as a thread that has none opens several blocks at a time. */
static void write_on_demand(void) {
    for (;;) {
        while (shared->completed[0] == load_acquire(&shared->allowed))
            usleep(100);
        int64_t until_ns = clock_ns(CLOCK_MONOTONIC) + 300;
        write_next(0);
        while (clock_ns(CLOCK_MONOTONIC) < until_ns)
            continue;
    }
}

/* The reader gets a mirror of the ring. It faults on `page`, and the writer makes `calls` more. */
static struct {
    struct child child;
    struct chunk_view live;
    char *page;
    char *mirror;
    size_t entry; /* of the table of blocks, with which the page begins */
    uint64_t calls;
} stall;

static void let_write(uint64_t calls) {
    store_release(&shared->allowed, shared->allowed + calls);
    await_progress(&stall.child, 0, shared->allowed);
}

static void on_stall(int number) {
    (void)number;
    let_write(stall.calls);
    mprotect(stall.page, 1, PROT_READ | PROT_WRITE);
    memcpy(stall.mirror, stall.live.data, stall.live.size);
}

static const struct ring_aside *mirror_ring(const struct segment_reader *reader) {
    static struct ring_aside aside;
    assert_true(segment_reader_find(reader, CHUNK_RING, sizeof(struct ring), &stall.live));
    assert_in_range(stall.live.size, 1, MIRROR_SIZE / 2);
    size_t entry = stall.entry % ((const struct ring *)stall.live.data)->block_count;
    stall.mirror = stall.page - sizeof(struct ring) - entry * sizeof(struct ring_block);
    memcpy(stall.mirror, stall.live.data, stall.live.size);
    assert_int_equal(mprotect(stall.page, 1, PROT_NONE), 0);
    aside = (struct ring_aside){stall.mirror, stall.live.size, stall.live.mark};
    return &aside;
}

TEST(a_reader_that_is_overtaken_leaves_no_gap_and_counts_what_it_lost) {
    uint64_t seed = 20261226;
    char *area =
        mmap(NULL, MIRROR_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    stall.page = area + MIRROR_SIZE / 2;
    stall.child = start_child(write_on_demand);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_stall}, NULL);
    let_write(50000);
    uint64_t lap = read_child(&stall.child).count;
    size_t empty_copies = 0;
    for (int round = 0; round < 60; round++) {
        stall.entry = round % 2 ? random_below(&seed, 1000) : 0;
        stall.calls = random_below(&seed, 1000) * lap / 500;
        uint64_t made_before = shared->allowed;
        struct findings findings = read_with(&stall.child, mirror_ring);
        if (!findings.count) {
            assert_in_range(findings.losses.overwritten, 1, shared->allowed);
            empty_copies++;
            continue;
        }
        assert_int_equal(findings.losses.overwritten, findings.first[0]);
        assert_in_range(findings.end[0], made_before, shared->allowed);
    }
    assert_true(empty_copies > 0);
    kill(stall.child.pid, SIGKILL);
    await_death(&stall.child);
    close(stall.child.fd);
    munmap(area, MIRROR_SIZE);
}

static void write_from_handler(int number) {
    (void)number;
    write_next(SIGNAL_WRITER);
}

static void interrupted_thread(void) {
    timer_t timer;
    struct timespec interval = {.tv_nsec = 50000};
    signal(SIGUSR1, write_from_handler);
    timer_create(CLOCK_MONOTONIC,
                 &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1}, &timer);
    timer_settime(timer, 0, &(struct itimerspec){interval, interval}, NULL);
    write_forever(0);
}

TEST(a_signal_handler_may_log_in_the_middle_of_a_log_call) {
    for (int round = 0; round < 40; round++) {
        struct child child = start_child(interrupted_thread);
        await_progress(&child, SIGNAL_WRITER, 100);
        kill(child.pid, SIGKILL);
        await_death(&child);
        struct findings findings = read_child(&child);
        close(child.fd);
        assert_in_range(findings.end[0], shared->completed[0], shared->completed[0] + 1);
        /* A handler that has not run for a whole lap has no record left. */
        if (findings.end[SIGNAL_WRITER])
            assert_in_range(findings.end[SIGNAL_WRITER], shared->completed[SIGNAL_WRITER],
                            shared->completed[SIGNAL_WRITER] + 1);
    }
}

static void write_and_die(int number) {
    write_from_handler(number);
    raise(SIGKILL);
}

static char *vanishing_text;

/* The string is there when it is measured, and gone when it is copied. */
size_t strnlen(const char *text, size_t limit) {
    size_t length = 0;
    while (length < limit && ((const volatile char *)text)[length])
        length++;
    if (vanishing_text && text == vanishing_text)
        mprotect(vanishing_text, (size_t)getpagesize(), PROT_NONE);
    return length;
}

static void fault_before_commit(void) {
    signal(SIGSEGV, write_and_die);
    write_next(0);
    vanishing_text = mmap(NULL, (size_t)getpagesize(), PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(vanishing_text, 'x', 10);
    afterlog_log(AFTERLOG_LEVEL_INFO, NULL, NULL, 0, NULL, "%d %s", 1, vanishing_text);
}

TEST(records_after_one_that_was_never_committed_are_kept) {
    struct child child = start_child(fault_before_commit);
    await_death(&child);
    struct findings findings = read_child(&child);
    close(child.fd);
    assert_int_equal(findings.losses.incomplete, 1);
    assert_int_equal(findings.end[0], 1);
    assert_int_equal(findings.end[SIGNAL_WRITER], 1);
}

static void *write_a_few(void *unused) {
    for (int i = 0; i < 5; i++)
        write_next(0);
    return unused;
}

static void short_lived_threads(void) {
    for (int i = 0; i < 200; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, write_a_few, NULL);
        pthread_join(thread, NULL);
    }
}

TEST(records_outlive_their_thread_and_the_reuse_of_its_ring) {
    struct child child = start_child(short_lived_threads);
    await_death(&child);
    assert_int_equal(read_child(&child).count, 1000);
    close(child.fd);
}

int main(void) {
    for (size_t i = 0; i < sizeof alphabet - 1; i++)
        alphabet[i] = (char)('a' + i % 26);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kill_at_any_moment_tears_nothing_and_leaves_no_gap),
        cmocka_unit_test(a_running_writer_is_read_without_a_torn_record),
        cmocka_unit_test(a_reader_that_is_overtaken_leaves_no_gap_and_counts_what_it_lost),
        cmocka_unit_test(a_signal_handler_may_log_in_the_middle_of_a_log_call),
        cmocka_unit_test(records_after_one_that_was_never_committed_are_kept),
        cmocka_unit_test(records_outlive_their_thread_and_the_reuse_of_its_ring),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
