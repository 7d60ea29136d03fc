/* A real CUDA program, which knows nothing of afterlog. The first argument chooses what it does. */
#include <cassert>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#define CHECK(call) check(call, #call)

static const int count = 1 << 20;
static const size_t bytes = count * sizeof(float);

static void check(cudaError_t result, const char *call) {
    if (result != cudaSuccess) {
        fprintf(stderr, "%s: %s\n", call, cudaGetErrorString(result));
        exit(3);
    }
}

__global__ void empty() {
}

__global__ void increment(float *values) {
    values[blockIdx.x * blockDim.x + threadIdx.x] += 1;
}

__global__ void scatter(float *values) {
    *values = 1;
}

__global__ void insist(int condition) {
    assert(condition);
}

/* About ten seconds, so that it ends even if nothing ends it. */
__global__ void spin() {
    for (long long start = clock64(); clock64() - start < 20000000000LL;)
        continue;
}

static void computes() {
    static float host[count];
    float *values;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    CHECK(cudaMalloc(&values, bytes));
    CHECK(cudaMemcpy(values, host, bytes, cudaMemcpyHostToDevice));
    CHECK(cudaStreamCreate(&stream));
    for (int i = 0; i < 100; i++)
        increment<<<count / 256, 256, 0, stream>>>(values);
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    increment<<<count / 256, 256, 0, stream>>>(values);
    increment<<<count / 256, 256, 0, stream>>>(values);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&runnable, graph, 0));
    for (int i = 0; i < 5; i++)
        CHECK(cudaGraphLaunch(runnable, stream));
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaMemcpy(host, values, bytes, cudaMemcpyDeviceToHost));
    printf("%g\n", host[count - 1]);
}

static void settle() {
    empty<<<1, 1>>>();
    CHECK(cudaDeviceSynchronize());
}

static void writes_nowhere() {
    settle();
    scatter<<<1, 1>>>(nullptr);
    CHECK(cudaDeviceSynchronize());
}

static void asserts() {
    settle();
    insist<<<1, 1>>>(0);
    CHECK(cudaDeviceSynchronize());
}

static void crashes() {
    static int *volatile nowhere;
    settle();
    spin<<<1, 1>>>();
    *nowhere = 1;
}

static void launches_too_wide() {
    settle();
    empty<<<1, 4096>>>();
    CHECK(cudaGetLastError());
}

/* Prints the nanoseconds for each launch, with a wait after every thousand. */
static void measures() {
    const int rounds = 200;
    settle();
    auto start = std::chrono::steady_clock::now();
    for (int round = 0; round < rounds; round++) {
        for (int i = 0; i < 1000; i++)
            empty<<<1, 1>>>();
        CHECK(cudaDeviceSynchronize());
    }
    std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
    printf("%.0f\n", taken.count() / (rounds * 1000));
}

static void describes() {
    cudaDeviceProp properties;
    int driver;
    CHECK(cudaGetDeviceProperties(&properties, 0));
    CHECK(cudaDriverGetVersion(&driver));
    printf("%s, driver for CUDA %d.%d", properties.name, driver / 1000, driver % 1000 / 10);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*play)();
    } scenarios[] = {{"computes", computes},  {"writes_nowhere", writes_nowhere},
                     {"asserts", asserts},    {"launches_too_wide", launches_too_wide},
                     {"crashes", crashes},    {"measures", measures},
                     {"describes", describes}};
    for (const auto &scenario : scenarios) {
        if (argc > 1 && strcmp(argv[1], scenario.name) == 0) {
            scenario.play();
            return 0;
        }
    }
    return 2;
}
