#include "libclient/adapters/opencl/commands.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "shm/base/util.h"

#define KNOWN_EVENT_BITS 10
#define EXIT_TIMEOUT_MS 100
#define DRIFT_MAX_NS 1000000

/* An address may come back as a later event, which still follows that launch if the queue is the
 * same. */
static struct known_event {
    cl_event event;
    uint64_t stream;
    uint64_t launch;
} known_events[1 << KNOWN_EVENT_BITS];
static pthread_mutex_t known_lock = PTHREAD_MUTEX_INITIALIZER;

static unsigned unfinished;

static struct known_event *slot_of(cl_event event) {
    return &known_events[hash_word((uintptr_t)event, KNOWN_EVENT_BITS)];
}

static bool read_time(cl_event event, cl_profiling_info what, cl_ulong *ns) {
    return driver.clGetEventProfilingInfo(event, what, sizeof *ns, ns, NULL) == CL_SUCCESS;
}

/*
 * The device's clock has an origin of its own. We read ours just before the driver reads that one,
 * so the largest difference is the best, until the clocks have drifted apart.
 */
static int64_t clock_offset_ns(const struct command *command, cl_ulong queued) {
    static int64_t offsets[DEVICES_MAX + 1];
    int64_t *best = &offsets[command->queue.device];
    int64_t offset = command->queued_ns - (int64_t)queued;
    if (offset > load_relaxed(best) || offset < load_relaxed(best) - DRIFT_MAX_NS)
        store_relaxed(best, offset);
    return load_relaxed(best);
}

static void CL_CALLBACK on_completion(cl_event event, cl_int status, void *context) {
    struct command *command = context;
    struct afterlog_event done = {.type = command->type,
                                  .name = command->name,
                                  .result = status < 0 ? status : 0,
                                  .device = command->queue.device,
                                  .stream = command->queue.stream,
                                  .launch = command->trace.launch,
                                  .bytes = command->bytes};
    cl_ulong queued;
    cl_ulong start;
    cl_ulong end;
    if (read_time(event, CL_PROFILING_COMMAND_QUEUED, &queued) &&
        read_time(event, CL_PROFILING_COMMAND_START, &start) &&
        read_time(event, CL_PROFILING_COMMAND_END, &end) && end >= start) {
        done.start_ns = (int64_t)start + clock_offset_ns(command, queued);
        done.device_ns = end - start;
    }
    afterlog_trace_complete(&done);
    driver.clReleaseEvent(event);
    free(command);
    add_relaxed(&unfinished, -1);
}

void commands_note_event(cl_event event, uint64_t stream, uint64_t last_launch) {
    pthread_mutex_lock(&known_lock);
    *slot_of(event) = (struct known_event){event, stream, last_launch};
    pthread_mutex_unlock(&known_lock);
}

void command_follow(const struct command *command, cl_event event) {
    commands_note_event(event, command->queue.stream, command->trace.launch);
    size_t size = offsetof(struct command, name) + strlen(command->name) + 1;
    void *copy = malloc(size);
    add_relaxed(&unfinished, 1);
    if (copy && driver.clSetEventCallback(event, CL_COMPLETE, on_completion,
                                          memcpy(copy, command, size)) == CL_SUCCESS)
        return;
    add_relaxed(&unfinished, -1);
    driver.clReleaseEvent(event);
    free(copy);
}

void commands_sync_until(cl_event event) {
    pthread_mutex_lock(&known_lock);
    const struct known_event known = *slot_of(event);
    pthread_mutex_unlock(&known_lock);
    cl_command_queue handle = NULL;
    struct queue queue;
    if (known.event == event &&
        driver.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof(cl_command_queue), &handle,
                              NULL) == CL_SUCCESS &&
        (uintptr_t)handle == known.stream && queue_describe(handle, &queue) && queue.is_in_order)
        afterlog_trace_sync(queue.device, queue.stream, known.launch);
}

/* A driver may call back some time after a wait has returned. */
static void await_callbacks(void) {
    for (int ms = 0; ms < EXIT_TIMEOUT_MS && load_relaxed(&unfinished); ms++)
        usleep(1000);
}

static void forget_parent(void) {
    pthread_mutex_init(&known_lock, NULL);
    unfinished = 0;
}

void commands_start(void) {
    atexit(await_callbacks);
    pthread_atfork(NULL, NULL, forget_parent);
}
