/* The calls that PyTorch and NCCL make, by their sources. It is not linked with afterlog. */
#include <dlfcn.h>

#include "tests/programs/cuda/replay_calls.h"
#include "tests/programs/scenario.h"

#define WATCHDOG_INTERVAL_US 100000

static CUcontext begin(void) {
    replay_init();
    return create_context(0);
}

static void operate(const char *name) {
    for (int i = 0; i < 5; i++)
        replay_exit(ENTER_RUNTIME(cudaGetDevice, v3020), cudaSuccess);
    replay_exit(ENTER_RUNTIME(cudaStreamIsCapturing, v10000), cudaSuccess);
    launch(kernel(name), NULL);
    replay_exit(ENTER_RUNTIME(cudaGetLastError, v3020), cudaSuccess);
}

static void query(CUevent event, int result) {
    struct call outer = ENTER_RUNTIME(cudaEventQuery, v3020);
    DRIVER(result, cuEventQuery, event);
    replay_exit(outer, result);
}

static void *watch(void *context) {
    for (current_context = context;; usleep(WATCHDOG_INTERVAL_US)) {
        replay_exit(ENTER_RUNTIME(cudaSetDevice, v3020), cudaSuccess);
        query(EVENT(1), CUDA_SUCCESS);
        query(EVENT(2), CUDA_ERROR_NOT_READY);
        replay_exit(ENTER_RUNTIME(cudaGetLastError, v3020), cudaErrorNotReady);
    }
    return NULL;
}

static void hangs(void) {
    CUcontext context = begin();
    DRIVER(CUDA_SUCCESS, cuEventRecord, EVENT(1), STREAM(1));
    for (int i = 0; i < 50; i++)
        operate("gemm");
    launch(endless("ncclDevKernel_AllReduce"), STREAM(1));
    DRIVER(CUDA_SUCCESS, cuEventRecord, EVENT(2), STREAM(1));
    spawn(watch, context);
    ENTER_RUNTIME(cudaDeviceSynchronize, v3020);
    wait_for_test();
    _exit(0);
}

static void counts_callbacks(void) {
    begin();
    size_t before = cupti_hooks.count_callbacks();
    operate("gemm");
    printf("%zu\n", cupti_hooks.count_callbacks() - before);
}

static void allocate(size_t bytes, int result) {
    replay_exit(replay_enter(CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaMalloc_v3020,
                             "cudaMalloc_v3020", &(cudaMalloc_v3020_params){NULL, bytes}, NULL),
                result);
}

/* A fabric handle is refused, and a cache is freed, before memory really runs out. */
static void retries(void) {
    begin();
    DRIVER(CUDA_ERROR_NOT_PERMITTED, cuMemCreate, 0);
    DRIVER(CUDA_SUCCESS, cuMemCreate, 0);
    allocate(1 << 20, cudaErrorMemoryAllocation);
    allocate(1 << 20, cudaSuccess);
    operate("gemm");
    if (strcmp(argument, "after_a_probe") == 0)
        DRIVER(CUDA_ERROR_FILE_NOT_FOUND, cuModuleLoad, 0);
    wait_for_test();
    if (*argument)
        allocate((size_t)2 << 30, cudaErrorMemoryAllocation);
    abort();
}

static void loses_times(void) {
    begin();
    launch((struct device_work){CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .name = "untimed"}, NULL);
    replay_await_delivery();
}

static void profiles(void) {
    void *profiler = dlopen("profiler.so", RTLD_LAZY);
    require(profiler);
    begin();
    operate("before");
    ((void (*)(bool))dlsym(profiler, "profiler_start"))(*argument);
    for (int i = 0; i < 7; i++)
        operate("during");
    ((void (*)(void))dlsym(profiler, "profiler_stop"))();
    operate("after");
}

static void asserts(void) {
    begin();
    launch(endless("indexSelect"), NULL);
    for (int thread = 0; thread < 64; thread++)
        fprintf(stderr,
                "/pytorch/Indexing.cu:1553: indexSelect: block: [0,0,0], thread: [%d,0,0] "
                "Assertion `index < size` failed.\n",
                thread);
    wait_for_stream(NULL, cudaErrorAssert);
    exit(1);
}

SCENARIOS(SCENARIO(hangs), SCENARIO(counts_callbacks), SCENARIO(retries), SCENARIO(loses_times),
          SCENARIO(profiles), SCENARIO(asserts))
