#include "collectord/cli/run/gpu_adapters.h"

#include <unistd.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/memory.h"
#include "collectord/cli/installation.h"

#define OPENCL_ADAPTER "libafterlog-opencl.so"
#define CUDA_ADAPTER "libafterlog-cuda.so"
#define NVIDIA_DRIVER "/dev/nvidiactl"

/* The adapter's path, which the caller frees, or NULL if it was not built. */
static char *find_adapter(const char *name) {
    auto_free char *path = installed_path(name);
    return realpath(path, NULL);
}

/* The loader calls the last layer first, so ours sees the program's calls and no other layer's. */
static bool add_opencl_layer(void) {
    auto_free char *path = find_adapter(OPENCL_ADAPTER);
    if (!path || strchr(path, ':'))
        return false;
    const char *others = getenv("OPENCL_LAYERS");
    auto_free char *all = others && *others ? concat(others, ":", path, NULL) : xstrdup(path);
    return (others && strstr(others, OPENCL_ADAPTER)) || setenv("OPENCL_LAYERS", all, true) == 0;
}

/* The CUDA driver injects only one library. */
static bool inject_into_cuda(bool quiet) {
    auto_free char *path = find_adapter(CUDA_ADAPTER);
    const char *other = getenv("CUDA_INJECTION64_PATH");
    if (!path && !quiet && access(NVIDIA_DRIVER, F_OK) == 0)
        complain("CUDA is not traced: afterlog was built without CUPTI's headers");
    if (path && other && *other && strcmp(path_base(other), CUDA_ADAPTER) != 0) {
        if (!quiet)
            complain("CUDA is not traced: CUDA_INJECTION64_PATH is taken by %s", other);
        return true;
    }
    return path && setenv("CUDA_INJECTION64_PATH", path, true) == 0;
}

bool gpu_adapters_prepare(bool quiet) {
    bool has_opencl = add_opencl_layer();
    if (!inject_into_cuda(quiet) && !has_opencl) {
        complain("--gpu: this installation has no adapter; build afterlog where the headers of "
                 "CUDA or OpenCL are");
        return false;
    }
    const char *types = getenv("AFTERLOG_TRACE");
    return (types && *types) || setenv("AFTERLOG_TRACE", "all", true) == 0;
}

void gpu_adapters_explain_silence(void) {
    auto_free char *cuda = find_adapter(CUDA_ADAPTER);
    auto_free char *opencl = find_adapter(OPENCL_ADAPTER);
    complain("--gpu: nothing was traced on this node; this installation has no adapter for %s%sHIP "
             "or Level Zero",
             cuda ? "" : "CUDA, ", opencl ? "" : "OpenCL, ");
}
