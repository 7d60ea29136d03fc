/*
 * Stands in for libnccl and libcuda. It loads a profiler and sends it events as NCCL 2.28's
 * src/plugin/profiler.cc does, or with DOUBLE_VERSION=4 as 2.27's. A call finishes, inside
 * cuCtxSynchronize(), once its peers have queued the same; the ranks meet in a file.
 *
 * With DOUBLE_REPLAYS a rank's first collective is captured in a graph, which each synchronization
 * replays. Only rank 0 has network work, and so only it hears of the replays.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#define RANKS_MAX 8
#define QUEUE_SIZE 64
#define CHANNELS 2

enum {
    GROUP = 1,
    COLL = 2,
    P2P = 4,
    KERNEL_CH = 64,
    GROUP_API = 256,
    COLL_API = 512,
    P2P_API = 1024
};
enum function {
    BROADCAST,
    ALL_REDUCE,
    SEND,
    RECV
};
static const char *const names[] = {"Broadcast", "AllReduce", "Send", "Recv"};

struct descriptor {
    union {
        uint64_t v5;
        uint8_t v4;
    } type;
    void *parent;
    int rank;
    union {
        struct {
            const char *func;
            size_t count;
            const char *datatype;
            int root;
            void *stream;
            bool captured;
        } coll_api;
        struct {
            const char *func;
            size_t count;
            const char *datatype;
            void *stream;
            bool captured;
        } p2p_api;
        struct {
            uint64_t seq;
            const char *func;
            void *buffers[2];
            size_t count;
            int root;
            const char *datatype;
            uint8_t channels, warps;
            const char *algo, *proto;
            void *group;
        } coll;
        struct {
            const char *func;
            void *buffer;
            const char *datatype;
            size_t count;
            int peer;
            uint8_t channels;
            void *group;
        } p2p;
    };
};

static const struct plugin {
    const char *name;
    void *init;
    int (*start)(void *context, void **handle, struct descriptor *descriptor);
    int (*stop)(void *handle);
    int (*record)(void *handle, int state, void *arguments);
    int (*finalize)(void *context);
} * plugin;
static int version, mask, own_rank, rank_count;
static void *context;
static uint64_t seq_numbers[2];

static volatile struct meeting {
    uint64_t collectives[RANKS_MAX];
    uint64_t shapes[RANKS_MAX][QUEUE_SIZE];
    uint64_t sent[RANKS_MAX][RANKS_MAX];
} * meeting;

static struct task {
    enum function function;
    int peer;
    size_t count;
    uint64_t number;
    bool is_captured;
    void *call_handle, *handle;
} queue[QUEUE_SIZE], graph;
static size_t queued;

static void load_plugin(void) {
    const char *name = getenv("NCCL_PROFILER_PLUGIN");
    void *library =
        name && strcmp(name, "none") == 0 ? NULL : dlopen(name ?: "libnccl-profiler.so", RTLD_NOW);
    for (version = getenv("DOUBLE_VERSION") ? 4 : 5; library && version > 3 && !plugin;
         version -= !plugin)
        plugin = dlsym(library, version == 5 ? "ncclProfiler_v5" : "ncclProfiler_v4");
}

static void *start(uint64_t type, int wanted_by, struct descriptor descriptor) {
    void *handle = NULL;
    /* The padding after version 4's type holds anything. */
    descriptor.type.v5 = version == 4 ? type | 0xa5a5a500 : type;
    descriptor.rank = own_rank;
    if (plugin && (mask & wanted_by) && (version == 5 || type < GROUP_API))
        plugin->start(context, &handle, &descriptor);
    return handle;
}

static void stop(void *handle) {
    if (handle)
        plugin->stop(handle);
}

static void launch(struct task *task) {
    const char *name = names[task->function];
    void *group = start(GROUP, GROUP | COLL | P2P | KERNEL_CH, (struct descriptor){0});
    void *parent = version == 5 ? task->call_handle : group;
    if (task->function >= SEND) {
        task->handle = start(
            P2P, P2P | KERNEL_CH,
            (struct descriptor){.parent = parent,
                                .p2p = {name, NULL, "ncclFloat32", task->count, task->peer, 0xa5}});
    } else {
        task->handle = start(COLL, COLL | KERNEL_CH,
                             (struct descriptor){.parent = parent,
                                                 .coll = {seq_numbers[task->function],
                                                          name,
                                                          {0},
                                                          task->count,
                                                          task->peer,
                                                          "ncclFloat32",
                                                          CHANNELS}});
        seq_numbers[task->function] += !task->is_captured || (mask & KERNEL_CH);
    }
    stop(task->handle);
    stop(group);
}

static int enqueue(struct task task) {
    const char *name = names[task.function];
    task.is_captured = !graph.is_captured && task.function < SEND && getenv("DOUBLE_REPLAYS");
    void *group = start(GROUP_API, GROUP_API | COLL | P2P | KERNEL_CH, (struct descriptor){0});
    task.call_handle =
        task.function >= SEND
            ? start(P2P_API, P2P_API | P2P | KERNEL_CH,
                    (struct descriptor){.parent = group,
                                        .p2p_api = {name, task.count, "ncclFloat32"}})
            : start(COLL_API, COLL_API | COLL | KERNEL_CH,
                    (struct descriptor){.parent = group,
                                        .coll_api = {name, task.count, "ncclFloat32", task.peer,
                                                     NULL, task.is_captured}});
    stop(task.call_handle);
    if (task.is_captured)
        graph = task;
    else
        launch(&task);
    stop(group);
    static uint64_t received[RANKS_MAX];
    if (task.is_captured || rank_count == 1)
        return 0;
    if (task.function < SEND)
        meeting->shapes[own_rank][(meeting->collectives[own_rank] + 1) % QUEUE_SIZE] =
            task.count * 4 + task.function;
    task.number = task.function == SEND   ? ++meeting->sent[own_rank][task.peer]
                  : task.function == RECV ? ++received[task.peer]
                                          : ++meeting->collectives[own_rank];
    queue[queued++] = task;
    return 0;
}

static bool can_finish(const struct task *task) {
    if (task->function >= SEND)
        return task->function == SEND || meeting->sent[task->peer][own_rank] >= task->number;
    for (int rank = 0; rank < rank_count; rank++)
        if (meeting->collectives[rank] < task->number ||
            meeting->shapes[rank][task->number % QUEUE_SIZE] != task->count * 4 + task->function)
            return false;
    return true;
}

int cuCtxSynchronize(void) {
    if (graph.is_captured && own_rank == 0)
        launch(&graph);
    for (const struct task *task = queue; task < queue + queued; task++) {
        void *channels[CHANNELS];
        for (size_t i = 0; i < CHANNELS; i++)
            channels[i] = start(KERNEL_CH, KERNEL_CH, (struct descriptor){.parent = task->handle});
        while (!can_finish(task))
            usleep(1000);
        for (size_t i = 0; i < CHANNELS && channels[i]; i++) {
            plugin->record(channels[i], 22, &(uint64_t){0});
            stop(channels[i]);
        }
    }
    queued = 0;
    return 0;
}

struct unique_id {
    char bytes[128];
};

int ncclGetUniqueId(struct unique_id *id) {
    *id = (struct unique_id){"nccl-meeting"};
    int fd = open(id->bytes, O_RDWR | O_CREAT | O_TRUNC, 0600);
    return ftruncate(fd, sizeof *meeting) || close(fd);
}

int ncclCommInitRank(void **communicator, int size, struct unique_id id, int rank) {
    const uint64_t hash = 0x1234abcd5678ef00;
    int fd = open(id.bytes, O_RDWR);
    *communicator =
        (void *)(meeting = mmap(NULL, sizeof *meeting, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
    own_rank = rank;
    rank_count = size;
    load_plugin();
    if (plugin && getenv("DOUBLE_NAMES_PLUGIN"))
        printf("plugin %s, version %d\n", plugin->name, version);
    if (plugin && version == 5)
        ((int (*)(void **, uint64_t, int *, const char *, int, int, int, void *))plugin->init)(
            &context, hash, &mask, NULL, 1, size, rank, NULL);
    else if (plugin)
        ((int (*)(void **, int *, const char *, uint64_t, int, int, int, void *))plugin->init)(
            &context, &mask, NULL, hash, 1, size, rank, NULL);
    return meeting == MAP_FAILED || close(fd);
}

int ncclCommDestroy(void) {
    return plugin ? plugin->finalize(context) : 0;
}

#define UNUSED __attribute__((unused))

int ncclAllReduce(UNUSED void *in, UNUSED void *out, size_t count) {
    return enqueue((struct task){.function = ALL_REDUCE, .count = count});
}

int ncclBroadcast(UNUSED void *in, UNUSED void *out, size_t count, UNUSED int type, int root) {
    return enqueue((struct task){.function = BROADCAST, .count = count, .peer = root});
}

int ncclSend(UNUSED void *buffer, size_t count, UNUSED int type, int peer) {
    return enqueue((struct task){.function = SEND, .count = count, .peer = peer});
}

int ncclRecv(UNUSED void *buffer, size_t count, UNUSED int type, int peer) {
    return enqueue((struct task){.function = RECV, .count = count, .peer = peer});
}

int cuDeviceGetCount(int *count) {
    *count = 1;
    return 0;
}

#define SUCCEEDS(name) \
    int name(void) {   \
        return 0;      \
    }
SUCCEEDS(cuInit)
SUCCEEDS(cuDevicePrimaryCtxRetain)
SUCCEEDS(cuCtxSetCurrent)
SUCCEEDS(cuMemAlloc_v2)
