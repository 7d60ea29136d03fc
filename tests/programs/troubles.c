/* Failures whose cause is not their line. It is not linked with libafterlog. */
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "scenario.h"

#define MIB ((size_t)1 << 20)
#define PAGE 4096

/* As a careful program does, or with an argument of "abort" one that is still there to be read. */
static void give_up(const char *what) {
    perror(what);
    if (strcmp(argument, "abort") == 0)
        abort();
    exit(EXIT_FAILURE);
}

static void limit(int resource, rlim_t value) {
    require(setrlimit(resource, &(struct rlimit){value, value}) == 0);
}

static void null_pointer(void) {
    write_nowhere();
}

static void prints_and_faults(void) {
    fprintf(stderr, "%s\n", argument);
    write_nowhere();
}

static void prints_and_aborts(void) {
    fprintf(stderr, "%s\n", argument);
    abort();
}

/* With the code of a Rust panic. */
static void prints_and_exits(void) {
    fputs(argument, stderr);
    exit(101);
}

static void overruns_stack(void) {
    for (volatile char *byte = __builtin_frame_address(0);; byte++)
        *byte = 'A'; /* line: overrun */
}

static void waits(void) {
    wait_for_test();
}

static void descriptors(void) {
    limit(RLIMIT_NOFILE, 64);
    while (open("/dev/null", O_RDONLY | O_CLOEXEC) >= 0) {
    }
    give_up("open");
}

static void address_space(void) {
    limit(RLIMIT_AS, 512 * MIB);
    while (mmap(NULL, 64 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED) {
    }
    give_up("mmap");
}

static void locked_memory(void) {
    static char buffer[MIB];
    limit(RLIMIT_MEMLOCK, 64 << 10);
    require(mlock(buffer, sizeof buffer) < 0);
    give_up("mlock");
}

static void *idle(void *unused) {
    pause();
    return unused;
}

static void threads(void) {
    limit(RLIMIT_NPROC, 40);
    for (int i = 0; i < 100; i++)
        if ((errno = pthread_create(&(pthread_t){0}, NULL, idle, NULL)))
            give_up("pthread_create");
}

static void fills_disk(void) {
    static const char block[PAGE];
    int fd = open("disk/output", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    while (write(fd, block, sizeof block) > 0) {
    }
    give_up("write");
}

static void exceeds_quota(void) {
    errno = EDQUOT;
    give_up("write");
}

/* With $TRUNCATES, the file is cut short first. */
static void writes_mapping(void) {
    int fd = open(argument, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    require(ftruncate(fd, 4 * MIB) == 0);
    char *bytes = mmap(NULL, 4 * MIB, PROT_WRITE, MAP_SHARED, fd, 0);
    require(bytes != MAP_FAILED && (!getenv("TRUNCATES") || ftruncate(fd, PAGE) == 0));
    for (size_t at = 0; at < 4 * MIB; at += PAGE)
        bytes[at] = 1;
}

static void traps(void) {
#if defined(__x86_64__)
    __builtin_trap();
#else
    __asm__ volatile("udf #0");
#endif
}

/* No CPU has these, which look like AVX-512 and SVE. */
static void lacks_instruction(void) {
#if defined(__x86_64__)
    __asm__ volatile(".byte 0x62, 0xf0, 0x00, 0x00, 0x00, 0xc0");
#else
    __asm__ volatile(".inst 0x05ffffff");
#endif
}

NOINLINE static void *use_large_array(void *unused) {
    volatile char array[64 * MIB];
    array[returned] = 1;
    say(array[0] ? "" : "unreached");
    return unused;
}

static void large_frame(void) {
    use_large_array(NULL); /* line: large_frame */
    returned = 1;
}

static void endless_recursion(void) {
    returned = recurse(0);
}

static void *symbol_of(void *library, const char *name) {
    void *symbol = library ? dlsym(library, name) : NULL;
    require(symbol);
    return symbol;
}

static void calls_unloaded(void) {
    void *library = dlopen(argument, RTLD_NOW);
    void (*function)(void) = symbol_of(library, "greet");
    dlclose(library);
    function();
    returned = 1;
}

static void calls_after_wait(void) {
    void (*function)(void) = symbol_of(dlopen(argument, RTLD_NOW), "greet");
    wait_for_test();
    function();
    returned = 1;
}

static void crash_in(const char *path) {
    void (*function)(int *) = symbol_of(dlopen(path, RTLD_NOW), "decode");
    unlink(path);
    function(nowhere); /* line: decode */
    returned = 1;
}

static void unlinked_library(void) {
    crash_in(argument);
}

static void memfd_library(void) {
    char path[32];
    char block[PAGE];
    int from = open(argument, O_RDONLY | O_CLOEXEC);
    int to = memfd_create("plugin", MFD_CLOEXEC);
    for (ssize_t size; (size = read(from, block, sizeof block)) > 0;)
        require(write(to, block, (size_t)size) == size);
    snprintf(path, sizeof path, "/proc/self/fd/%d", to);
    crash_in(path);
}

/* On x86-64: push two words, then store through the argument. */
static void generated_code(void) {
    static const unsigned char code[] = {0x50, 0x50, 0xc6, 0x07, 0x01, 0x58, 0x58, 0xc3};
    void *page =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(page != MAP_FAILED);
    void (*function)(int *) = memcpy(page, code, sizeof code);
    function(nowhere); /* line: generated */
    returned = 1;
}

static void fails_assertion(void) {
    assert(returned == 7);
}

static void frees_twice(void) {
    void *volatile block = malloc(16);
    free(block);
    free(block); /* NOLINT(clang-analyzer-unix.Malloc) */
}

static void wait_for_good(int signal) {
    (void)signal;
    say("ready\n");
    for (;;)
        pause();
}

static void handler_waits(void) {
    signal(SIGSEGV, wait_for_good);
    write_nowhere();
}

static void just_return(int signal) {
    returned = signal;
}

static void handler_returns(void) {
    signal(SIGABRT, just_return);
    spawn(idle, NULL);
    fails_assertion();
}

static void survives_raise(void) {
    signal(SIGABRT, just_return);
    raise(SIGABRT);
}

static void blocks_signals(void) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    wait_for_test();
    write_nowhere();
}

static void spawns_with_other_preload(void) {
    pid_t child;
    setenv("LD_PRELOAD", argument, 1);
    require(posix_spawnp(&child, "troubles", NULL, NULL,
                         (char *[]){"troubles", "null_pointer", NULL}, environ) == 0);
    require(WIFSIGNALED(status_of(child)));
}

static void *open_file(void *path) {
    say("ready\n");
    returned = open(path, O_RDONLY | O_CLOEXEC); /* line: open */
    return NULL;
}

static void opens_in_thread(void) {
    pthread_join(spawn(open_file, (void *)argument), NULL);
}

static void holds_memory(void) {
    size_t size = (size_t)number_argument() * MIB;
    require(mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) !=
            MAP_FAILED);
    wait_for_test();
}

SCENARIOS(SCENARIO(null_pointer), SCENARIO(prints_and_faults), SCENARIO(prints_and_aborts),
          SCENARIO(overruns_stack), SCENARIO(prints_and_exits), SCENARIO(waits),
          SCENARIO(descriptors), SCENARIO(address_space), SCENARIO(locked_memory),
          SCENARIO(threads), SCENARIO(fills_disk), SCENARIO(exceeds_quota),
          SCENARIO(writes_mapping), SCENARIO(traps), SCENARIO(lacks_instruction),
          SCENARIO(large_frame), SCENARIO(endless_recursion), SCENARIO(calls_unloaded),
          SCENARIO(calls_after_wait), SCENARIO(unlinked_library), SCENARIO(memfd_library),
          SCENARIO(generated_code), SCENARIO(fails_assertion), SCENARIO(frees_twice),
          SCENARIO(handler_waits), SCENARIO(handler_returns), SCENARIO(survives_raise),
          SCENARIO(blocks_signals), SCENARIO(spawns_with_other_preload), SCENARIO(opens_in_thread),
          SCENARIO(holds_memory))
