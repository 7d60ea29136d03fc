/* A site's own profiler for NCCL, which has only version 4 and wants no events. */
static int succeed(void) {
    return 0;
}

const struct {
    const char *name;
    int (*functions[5])(void);
} ncclProfiler_v4 = {"site", {succeed, succeed, succeed, succeed, succeed}};
