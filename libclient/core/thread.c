#include "libclient/core/thread.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libclient/core/guard.h"
#include "libclient/log/cursor.h"
#include "shm/base/procfs.h"
#include "shm/base/util.h"

#ifndef AT_MINSIGSTKSZ
#define AT_MINSIGSTKSZ 51
#endif

#define SIGNAL_STACK_SIZE_MIN ((size_t)256 << 10)
#define SIGNAL_STACK_SIZE_MAX ((size_t)64 << 20)
/* What glibc gives a thread under `ulimit -s unlimited`. */
#define UNLIMITED_THREAD_STACK_SIZE ((size_t)2 << 20)
#define SHARE_OF_ADDRESS_SPACE 4096
/* A thread that found no slot tries again once in this many calls. */
#define RETRY_INTERVAL 4096

/* Up to this many, a new thread gets a new ring, so an ended thread's records stay whole. */
#define SLOTS_BEFORE_REUSE 16

#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

THREAD_LOCAL struct afterlog_thread_v1 afterlog_thread_v1;
THREAD_LOCAL struct thread *thread_current;
static THREAD_LOCAL uint32_t refusals;
static THREAD_LOCAL bool forking;
static THREAD_LOCAL uint64_t cursor_aside;

static struct thread slots[THREAD_COUNT_MAX];
static size_t slot_count;
static size_t occupied_count;
static uint64_t last_freed_order;
static pthread_key_t exit_key;
static bool has_exit_key;
static bool is_overcommit_strict;

static size_t limit_of(int resource) {
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(resource, &limit);
    return limit.rlim_cur;
}

/*
 * The program's SA_ONSTACK handlers run on it too, and alone would have had their thread's stack.
 * Its unused pages cost nothing, unless address space is limited or charged.
 */
static size_t signal_stack_size(void) {
    size_t size = limit_of(RLIMIT_STACK);
    if (size == RLIM_INFINITY && syscall(SYS_gettid) != getpid())
        size = UNLIMITED_THREAD_STACK_SIZE;
    size_t space = min_size(limit_of(RLIMIT_AS), limit_of(RLIMIT_DATA));
    size = min_size(min_size(size, SIGNAL_STACK_SIZE_MAX), space / SHARE_OF_ADDRESS_SPACE);
    if (size < SIGNAL_STACK_SIZE_MIN || (is_overcommit_strict && slot_count))
        size = SIGNAL_STACK_SIZE_MIN;
    return round_up(size + 2 * getauxval(AT_MINSIGSTKSZ), (size_t)getpagesize());
}

static void release_thread(void *slot) {
    struct thread *thread = slot;
    struct guard guard;
    if (!guard_lock(&guard))
        return;
    stack_t installed;
    bool stack_in_use = sigaltstack(NULL, &installed) == 0 &&
                        installed.ss_sp == thread->signal_stack &&
                        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) < 0;
    if (!stack_in_use) {
        thread->rings[RING_ORDINARY].cursor = afterlog_thread_v1.cursor;
        afterlog_thread_v1 = (struct afterlog_thread_v1){0};
        thread_current = NULL;
        thread->tid = 0;
        add_relaxed(&occupied_count, -1);
        thread->freed_order = ++last_freed_order;
    }
    guard_unlock(&guard);
}

void threads_start(void) {
    char mode[4];
    is_overcommit_strict =
        read_small_file("/proc/sys/vm/overcommit_memory", mode, sizeof mode) && *mode == '2';
    has_exit_key = pthread_key_create(&exit_key, release_thread) == 0;
}

static struct thread *add_slot(void) {
    size_t guard_size = (size_t)getpagesize();
    size_t stack_size = signal_stack_size();
    size_t size = guard_size + stack_size + sizeof(struct last_error);
    char *area = mmap(NULL, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (area == MAP_FAILED)
        return NULL;
    madvise(area, size, MADV_NOHUGEPAGE);
    mprotect(area, guard_size, PROT_NONE);
    slots[slot_count] = (struct thread){.signal_stack = area + guard_size,
                                        .signal_stack_size = stack_size,
                                        .last_error = (struct last_error *)(area + size) - 1};
    return &slots[slot_count++];
}

static struct thread *find_slot(void) {
    struct thread *oldest = NULL;
    for (struct thread *slot = slots; slot < slots + slot_count; slot++)
        if (!slot->tid && (!oldest || slot->freed_order < oldest->freed_order))
            oldest = slot;
    if (slot_count < (oldest ? SLOTS_BEFORE_REUSE : THREAD_COUNT_MAX)) {
        struct thread *added = add_slot();
        return added ? added : oldest;
    }
    /* A thread that logs from its very last destructor ends without giving its slot back. */
    for (struct thread *slot = slots; !oldest && slot < slots + slot_count; slot++)
        if (syscall(SYS_tgkill, getpid(), slot->tid, 0) < 0 && errno == ESRCH)
            oldest = slot;
    return oldest;
}

static void occupy(struct thread *thread) {
    add_relaxed(&occupied_count, !thread->tid);
    thread->tid = (pid_t)syscall(SYS_gettid);
    /* A block names its thread, so the earlier one's are closed. */
    for (struct ring_writer *ring = thread->rings; ring < thread->rings + RING_KIND_COUNT; ring++) {
        ring->records_closed += cursor_records(ring->cursor);
        ring->cursor = ring->span = ring->failures = 0;
    }
    if (thread->freed_order) {
        thread->last_error->is_deferred = false;
        thread->last_error->message[0] = '\0';
    }
    stack_t installed;
    if (sigaltstack(NULL, &installed) == 0 && (installed.ss_flags & SS_DISABLE))
        sigaltstack(&(stack_t){.ss_sp = thread->signal_stack, .ss_size = thread->signal_stack_size},
                    NULL);
    if (has_exit_key)
        pthread_setspecific(exit_key, thread);
}

struct thread *thread_get(void) {
    struct guard guard;
    if (thread_current || refusals++ % RETRY_INTERVAL || !guard_lock(&guard))
        return thread_current;
    if (!thread_current && (thread_current = find_slot())) {
        occupy(thread_current);
        refusals = 0;
    }
    guard_unlock(&guard);
    return thread_current;
}

void thread_prepare(void) {
    /* The rest are kept for threads that log. */
    if (load_relaxed(&occupied_count) < THREAD_COUNT_MAX * 3 / 4)
        thread_get();
}

void thread_begin_fork(void) {
    struct guard guard;
    guard_begin(&guard);
    cursor_aside = afterlog_thread_v1.cursor;
    afterlog_thread_v1.cursor = 0;
    forking = true;
    guard_end(&guard);
}

void thread_end_fork(void) {
    struct guard guard;
    guard_begin(&guard);
    if (forking)
        afterlog_thread_v1.cursor = cursor_aside;
    forking = false;
    guard_end(&guard);
}

bool thread_is_forking(void) {
    return forking;
}

uint64_t *thread_cursor(void) {
    if (!forking)
        return &afterlog_thread_v1.cursor;
    store_relaxed(&afterlog_thread_v1.cursor, 0);
    return &cursor_aside;
}

void threads_forget_parent(void) {
    occupied_count = thread_current != NULL;
    forking = false;
    for (struct thread *slot = slots; slot < slots + slot_count; slot++) {
        memset(slot->rings, 0, sizeof slot->rings);
        slot->tid = slot == thread_current ? (pid_t)syscall(SYS_gettid) : 0;
        slot->freed_order = 1;
    }
    afterlog_thread_v1 = (struct afterlog_thread_v1){0};
}
