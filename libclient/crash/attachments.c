#include "libclient/crash/attachments.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libclient/core/guard.h"
#include "libclient/core/process.h"
#include "libclient/core/segment_writer.h"
#include "libclient/include/afterlog.h"
#include "shm/base/util.h"
#include "shm/format/names.h"

#define CALLBACK_TIMEOUT_NS NS_PER_SECOND

struct callback {
    afterlog_attachment_writer *writer;
    void *context;
    size_t capacity;
    char name[ATTACHMENT_NAME_SIZE];
};

static struct region regions[REGION_COUNT];
static struct callback callback;
static struct attachment_chunk *output;
static size_t output_capacity;
static bool callback_running;

static void region_write(struct region *region, const struct region *value) {
    /* The size goes last, so that a death in between leaves the region unused rather than wrong.
     * The collector reads it while this process is stopped or held, so nothing pairs with these. */
    store_relaxed(&region->size, 0);
    fence_release();
    region->address = value->address;
    memcpy(region->name, value->name, sizeof region->name);
    store_release(&region->size, value->size);
}

static struct region *find_region(const char *name) {
    for (struct region *region = regions; region < regions + REGION_COUNT; region++)
        if (name ? region->size && strcmp(region->name, name) == 0 : !region->size)
            return region;
    return NULL;
}

static void set_region(struct region *region, const struct region *value) {
    *region = *value;
    if (segment_header())
        region_write(&segment_header()->regions[region - regions], value);
}

static bool names_callback(const char *name) {
    return callback.writer && strcmp(callback.name, name) == 0;
}

static int add_region(const struct region *value) {
    struct region *region = find_region(value->name);
    if (!region && !(region = find_region(NULL)))
        return -ENOSPC;
    size_t others = 0;
    for (const struct region *other = regions; other < regions + REGION_COUNT; other++)
        others += other == region ? 0 : other->size;
    if (value->size > REGIONS_SIZE_MAX - others)
        return -EFBIG;
    set_region(region, value);
    return 0;
}

int afterlog_attach_region(const char *name, const void *address, size_t size) {
    if (!attachment_name_is_valid(name) || !address || !size)
        return -EINVAL;
    struct region value = {.address = (uintptr_t)address, .size = size};
    copy_string(value.name, sizeof value.name, name);
    process_segment();
    struct guard guard;
    if (!guard_lock(&guard))
        return -EBUSY;
    int result = names_callback(name) ? -EEXIST : add_region(&value);
    guard_unlock(&guard);
    return result;
}

/* Chunks are never given back, so each is at least twice the one before. */
static bool reserve_output(size_t capacity) {
    if (output && output_capacity >= capacity)
        return true;
    if (capacity < 2 * output_capacity)
        capacity = min_size(2 * output_capacity, CALLBACK_OUTPUT_MAX);
    struct attachment_chunk *chunk =
        segment_add_chunk(CHUNK_ATTACHMENT, sizeof *chunk + capacity, NULL);
    if (chunk) {
        output = chunk;
        output_capacity = capacity;
    }
    return chunk;
}

int afterlog_attach_callback(const char *name, size_t capacity, afterlog_attachment_writer *writer,
                             void *context) {
    if (!attachment_name_is_valid(name) || !writer || !capacity)
        return -EINVAL;
    if (capacity > CALLBACK_OUTPUT_MAX)
        return -EFBIG;
    process_segment();
    struct guard guard;
    if (!guard_lock(&guard))
        return -EBUSY;
    int result = find_region(name) ? -EEXIST : reserve_output(capacity) ? 0 : -ENOSPC;
    if (result == 0) {
        callback = (struct callback){writer, context, capacity, ""};
        copy_string(callback.name, sizeof callback.name, name);
    }
    guard_unlock(&guard);
    return result;
}

int afterlog_detach(const char *name) {
    if (!name)
        return -EINVAL;
    struct guard guard;
    if (!guard_lock(&guard))
        return -EBUSY;
    struct region *region = find_region(name);
    int result = region || names_callback(name) ? 0 : -ENOENT;
    if (region)
        set_region(region, &(struct region){0});
    else if (result == 0)
        callback.writer = NULL;
    guard_unlock(&guard);
    return result;
}

void attachments_mirror(struct segment_header *header) {
    memcpy(header->regions, regions, sizeof regions);
}

void attachments_forget_parent(void) {
    output = NULL;
    output_capacity = 0;
    callback_running = false;
}

static _Noreturn void run_in_copy(const struct callback *chosen, struct attachment_chunk *chunk) {
    prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    for (int number = 1; number < SIGRTMIN; number++)
        if (signal_is_crash(number))
            signal(number, SIG_DFL);
    /* The rings and the connection are still the original's. */
    memset(afterlog_gates_v1, 0, sizeof afterlog_gates_v1);
    segment_forget_parent();
    process_stay_detached();

    chunk->size =
        min_size(chosen->writer(chunk + 1, chosen->capacity, chosen->context), chosen->capacity);
    /* The original reads this after waitpid(), which orders it. */
    store_relaxed(&chunk->outcome, ATTACHMENT_WRITTEN);
    _exit(0);
}

static void supervise(pid_t copy, struct attachment_chunk *chunk, int64_t deadline_ns) {
    enum attachment_outcome failure = ATTACHMENT_CRASHED;
    while (waitpid(copy, NULL, WNOHANG | __WALL) == 0) {
        if (failure == ATTACHMENT_CRASHED && clock_ns(CLOCK_MONOTONIC) > deadline_ns) {
            failure = ATTACHMENT_TIMED_OUT;
            kill(copy, SIGKILL);
        } else if (clock_ns(CLOCK_MONOTONIC) > deadline_ns + 100 * NS_PER_MS) {
            break; /* stuck in the kernel */
        }
        sleep_us(200);
    }
    swap_if(&chunk->outcome, ATTACHMENT_EMPTY, failure);
}

void attachments_run_callback(uint32_t sequence, int64_t deadline_ns) {
    struct guard guard;
    if (!guard_lock(&guard))
        return;
    struct callback chosen = callback;
    bool runs =
        chosen.writer && reserve_output(chosen.capacity) && swap_if(&callback_running, false, true);
    struct attachment_chunk *chunk = output;
    guard_unlock(&guard);
    if (!runs)
        return;

    chunk->outcome = ATTACHMENT_EMPTY;
    chunk->sequence = sequence;
    memcpy(chunk->name, chosen.name, sizeof chunk->name);
    /* Half the time is kept for the collector. */
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    int64_t timeout_ns = (deadline_ns - now_ns) / 2;
    /* Not fork(): no handlers of the program run, and it gets no SIGCHLD and no child to wait for.
     */
    pid_t copy = (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
    if (copy == 0)
        run_in_copy(&chosen, chunk);
    if (copy > 0)
        supervise(copy, chunk,
                  now_ns + (timeout_ns < CALLBACK_TIMEOUT_NS ? timeout_ns : CALLBACK_TIMEOUT_NS));
    else
        chunk->outcome = ATTACHMENT_CRASHED;
    /* Pairs with the swap above. */
    store_release(&callback_running, false);
}
