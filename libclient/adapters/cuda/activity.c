#include "libclient/adapters/cuda/activity.h"

#include <afterlog.h>
#include <errno.h>
#include <sys/param.h>

#include "cuda_toolkit.h"
#include "libclient/adapters/cuda/buffers.h"
#include "libclient/adapters/cuda/cupti_library.h"
#include "libclient/adapters/cuda/graphs.h"
#include "libclient/adapters/cuda/helper.h"
#include "libclient/adapters/cuda/notice.h"
#include "libclient/adapters/cuda/pending.h"
#include "libclient/adapters/cuda/work_names.h"
#include "shm/base/clock.h"
#include "shm/base/util.h"

/* From CUDA 12.0 to 13.2, the fields that are read here lie at the same offsets. */
#define FIRST_ALIKE_VERSION 18
#define LAST_ALIKE_VERSION 130299

/* Past 16 MiB, buffers are taken back whether or not their work has finished. */
#define BUFFERS_MAX 256
/* Of about 3 MB each. Graphs of many nodes would use up CUPTI's default. */
#define TIMING_BUFFERS_MAX 16
#define TIMING_BUFFERS_DEFAULT 250
#define STALL_MIN_NS NS_PER_SECOND
#define STALL_MAX_NS (60 * NS_PER_SECOND)

/* Not CUPTI_ACTIVITY_KIND_KERNEL, which makes kernels run one at a time. */
static const CUpti_ActivityKind kinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                           CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
                                           CUPTI_ACTIVITY_KIND_MEMSET};

static bool is_running;
static bool expects_unfinished; /* during a flush for which their lack of times is no news */
static unsigned traffic;        /* changes whenever CUPTI asks for a buffer or returns one */

struct finished_work {
    unsigned type;
    const char *name;
    uint64_t bytes;
    uint64_t start;
    uint64_t end;
    uint32_t device;
    uint32_t correlation;
    uint32_t graph;
};

#define WORK_OF(record, type, name, bytes)                                     \
    (struct finished_work) {                                                   \
        type, name, bytes, (record)->start, (record)->end, (record)->deviceId, \
            (record)->correlationId, (record)->graphId                         \
    }

static struct finished_work read_record(const CUpti_Activity *record) {
    const KERNEL_RECORD *kernel = (const void *)record;
    const COPY_RECORD *copy = (const void *)record;
    const PEER_COPY_RECORD *peer = (const void *)record;
    const MEMSET_RECORD *fill = (const void *)record;
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return WORK_OF(kernel, AFTERLOG_TRACE_KERNEL, kernel->name, 0);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        return WORK_OF(copy, AFTERLOG_TRACE_COPY, copy_name_of_kind(copy->copyKind), copy->bytes);
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        return WORK_OF(peer, AFTERLOG_TRACE_COPY, COPY_TO_PEER, peer->bytes);
    case CUPTI_ACTIVITY_KIND_MEMSET:
        return WORK_OF(fill, AFTERLOG_TRACE_COPY, MEMSET_NAME, fill->bytes);
    default:
        return (struct finished_work){0};
    }
}

/* False if its launch is forgotten: as work without a launch it would be counted twice. */
static bool complete(const struct finished_work *work) {
    struct pending launch = {0};
    bool is_node = work->graph;
    if (!pending_finish(work->correlation, is_node ? AFTERLOG_TRACE_KERNEL : work->type, &launch) &&
        !is_node && pending_may_have_forgotten(work->correlation))
        return false;
    if (launch.graph_before)
        graphs_complete(launch.device, launch.stream, launch.graph_before);
    is_node |= launch.is_graph;
    afterlog_trace_complete(&(struct afterlog_event){
        work->type, .name = launch.name && !is_node ? launch.name : work->name,
        .device = (int)work->device, .stream = launch.stream, .launch = is_node ? 0 : launch.number,
        .start_ns = (int64_t)work->start, .device_ns = work->end - work->start,
        .bytes = work->bytes});
    return true;
}

static void tell_losses(size_t count) {
    static bool has_told;
    afterlog_log(AFTERLOG_LEVEL_INFO, "cuda", NULL, 0, NULL,
                 "the times of %zu kernels or copies are lost", count);
    if (swap_if(&has_told, false, true))
        notice("some CUDA times and sizes are lost: too much work was waiting to be timed");
}

static void CUPTIAPI on_buffer_wanted(uint8_t **buffer, size_t *size, size_t *records_max) {
    int saved_errno = errno;
    add_relaxed(&traffic, 1);
    *buffer = buffers_lend();
    *size = *buffer ? BUFFER_SIZE : 0;
    *records_max = 0;
    if (buffers_lent_count() > BUFFERS_MAX)
        helper_wake();
    errno = saved_errno;
}

static void CUPTIAPI on_buffer_filled(CUcontext context, uint32_t stream, uint8_t *buffer,
                                      size_t size, size_t used) {
    (void)size;
    int saved_errno = errno;
    add_relaxed(&traffic, 1);
    size_t lost = 0;
    cupti.ActivityGetNumDroppedRecords(context, stream, &lost);
    CUpti_Activity *record = NULL;
    while (used && cupti.ActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS) {
        struct finished_work work = read_record(record);
        /* Without both times nothing says that it has finished. */
        if (work.start && work.end >= work.start)
            lost += !complete(&work);
        else
            lost += work.type && !load_relaxed(&expects_unfinished);
    }
    buffers_take_back(buffer);
    if (lost)
        tell_losses(lost);
    errno = saved_errno;
}

static bool is_alike(uint32_t version) {
    return version >= FIRST_ALIKE_VERSION && version <= LAST_ALIKE_VERSION;
}

static void limit_timing_buffers(size_t count) {
    cupti.ActivitySetAttribute(CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_POOL_LIMIT,
                               &(size_t){sizeof count}, &count);
}

void activity_start(void) {
    uint32_t version = 0;
    cupti.GetVersion(&version);
    if (version != CUPTI_API_VERSION && !(is_alike(version) && is_alike(CUPTI_API_VERSION))) {
        notice("CUDA is traced without times and sizes: CUPTI is version %u, and afterlog was "
               "built for %u",
               version, CUPTI_API_VERSION);
        return;
    }
    /* In the device's memory, the times would go with a context that a fault has lost. */
    cupti.ActivitySetAttribute(CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED,
                               &(size_t){sizeof(uint8_t)}, &(uint8_t){true});
    limit_timing_buffers(TIMING_BUFFERS_MAX);
    CUptiResult result = cupti.ActivityRegisterCallbacks(on_buffer_wanted, on_buffer_filled);
    store_relaxed(&is_running, result == CUPTI_SUCCESS);
    for (size_t i = 0; result == CUPTI_SUCCESS && i < ARRAY_SIZE(kinds); i++)
        result = cupti.ActivityEnable(kinds[i]);
    if (result != CUPTI_SUCCESS)
        notice("CUDA is traced without some times and sizes: %s", cupti_result_name(result));
}

void activity_stop(void) {
    store_relaxed(&is_running, false);
}

bool activity_give_up(void) {
    if (!load_relaxed(&is_running))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        cupti.ActivityDisable(kinds[i]);
    /* The profiler must get none of our buffers. */
    helper_flush(true);
    activity_stop();
    limit_timing_buffers(TIMING_BUFFERS_DEFAULT);
    return true;
}

static void flush(uint32_t flag) {
    if (load_relaxed(&is_running) && buffers_lent_count())
        cupti.ActivityFlushAll(flag);
}

void activity_flush(bool is_forced) {
    store_relaxed(&expects_unfinished, is_forced);
    flush(is_forced ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
    store_relaxed(&expects_unfinished, false);
}

/*
 * One kernel that never ends holds back the records of those that finished before it, so a hang
 * would name the wrong one. Forcing them out costs the unfinished ones their times. So a program
 * that goes on after such a stall is given four times as long at the next.
 */
static void flush_if_stalled(void) {
    static uint64_t last_launch;
    static int64_t since_ns;
    static int64_t timeout_ns = STALL_MIN_NS;
    static bool has_forced;
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (afterlog_trace_last_launch() != last_launch) {
        if (has_forced)
            timeout_ns = MIN(4 * (now_ns - since_ns), STALL_MAX_NS);
        last_launch = afterlog_trace_last_launch();
        since_ns = now_ns;
        has_forced = false;
    } else if (!has_forced && now_ns - since_ns >= timeout_ns && buffers_lent_count()) {
        activity_flush(false);
        has_forced = buffers_lent_count();
        activity_flush(true);
    }
}

/*
 * Ever more rarely while nothing comes back. A profiler that we do not know of may have put its own
 * buffers in place of ours, and each flush would use up one of them.
 */
void activity_tick(void) {
    static unsigned last_traffic;
    static uint64_t quiet_ticks;
    unsigned now = load_relaxed(&traffic);
    quiet_ticks = now == last_traffic ? quiet_ticks + 1 : 0;
    last_traffic = now;
    if ((quiet_ticks & (quiet_ticks - 1)) == 0)
        flush(0);
    if (buffers_lent_count() > BUFFERS_MAX)
        flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    flush_if_stalled();
}
