#include "collectord/model/frames.h"

#include "shm/base/util.h"

static bool is_in_module(const struct stack_frame *frame, const char *prefix) {
    return starts_with(path_base(frame->module), prefix);
}

static bool is_standard_rust(const struct stack_frame *frame) {
    const char *function = frame->function;
    return starts_with(frame->file, "/rustc/") || starts_with(function, "core::panicking::") ||
           starts_with(function, "__rustc");
}

static bool is_standard_cxx(const struct stack_frame *frame) {
    const char *function = frame->function;
    return starts_with(function, "std::") || starts_with(function, "__gnu_cxx::") ||
           strstr(frame->file, "/include/c++/") || is_in_module(frame, "libstdc++.so") ||
           is_in_module(frame, "libc++.so") || is_in_module(frame, "libc++abi.so");
}

bool frame_is_python(const struct stack_frame *frame) {
    return frame->language == LANGUAGE_PYTHON;
}

bool frame_is_script(const struct stack_frame *frame) {
    static const char *const libraries[] = {"/site-packages/", "/dist-packages/", "/lib/python3",
                                            "/lib64/python3", "<frozen "};
    for (size_t i = 0; i < ARRAY_SIZE(libraries); i++)
        if (strstr(frame->file, libraries[i]))
            return false;
    return frame_is_python(frame) && !frame_is_hidden(frame);
}

bool frame_is_hidden(const struct stack_frame *frame) {
    if (frame_is_python(frame))
        return strstr(frame->file, "/afterlog/__init__.py") ||
               strstr(frame->file, "/torch/distributed/c10d_logger.py");
    return frame->internal || frame->interpreter || is_standard_cxx(frame) ||
           is_standard_rust(frame);
}

bool frame_is_c_runtime(const struct stack_frame *frame) {
    static const char *const modules[] = {"libc.so",     "libc-2.",   "libm.so",    "libpthread",
                                          "libgcc_s.so", "ld-linux",  "linux-vdso", "[vdso]",
                                          "libgfortran", "libifcore", "libpython3"};
    for (size_t i = 0; i < ARRAY_SIZE(modules); i++)
        if (is_in_module(frame, modules[i]))
            return true;
    /* A shell's and an interpreter's own code is no place in the program. */
    const char *module = path_base(frame->module);
    if (!frame_is_python(frame) && (starts_with(module, "python3") || strcmp(module, "bash") == 0 ||
                                    strcmp(module, "dash") == 0))
        return true;
    return starts_with(frame->file, "/usr/include/") && strstr(frame->file, "/bits/");
}

bool frame_is_own(const struct stack_frame *frame) {
    return (*frame->module || frame_is_python(frame)) && !frame_is_hidden(frame) &&
           !frame_is_c_runtime(frame) && strcmp(frame->function, "_start") != 0;
}

bool frame_is_transport(const struct stack_frame *frame) {
    static const char *const modules[] = {
        "libmpi",  "libopen-pal", "libopen-rte", "libpmi",  "mca_",      "libucp.",
        "libuct",  "libucs.",     "libfabric",   "libpsm",  "libnccl",   "librccl",
        "libgloo", "libcuda",     "libamdhip",   "libhsa-", "libOpenCL", "MPI.cpython"};
    const char *module = path_base(frame->module);
    for (size_t i = 0; i < ARRAY_SIZE(modules); i++)
        if (starts_with(module, modules[i]))
            return true;
    if (frame_is_python(frame))
        return strstr(frame->file, "/torch/distributed/distributed_c10d.py");
    /* They may be linked statically. */
    const char *function = frame->function;
    return starts_with(function, "PMPI_") || starts_with(function, "MPI_") ||
           starts_with(function, "c10d::");
}

static int ownness(const struct stack_frame *frame) {
    return !frame_is_own(frame)                      ? 0
           : frame_is_script(frame)                  ? 5
           : frame_is_transport(frame)               ? 1
           : !frame_is_python(frame)                 ? 2
           : strstr(frame->file, "-packages/torch/") ? 3
                                                     : 4;
}

const struct stack_frame *thread_own_frame(const struct stack_thread *thread) {
    const struct stack_frame *best = NULL;
    int best_ownness = 0;
    for (size_t i = 0; thread && i < thread->frame_count; i++)
        if (ownness(thread->frames[i]) > best_ownness)
            best_ownness = ownness(best = thread->frames[i]);
    return best;
}

bool thread_has_function(const struct stack_thread *thread, const char *function) {
    for (size_t i = 0; i < thread->frame_count; i++)
        if (strcmp(thread->frames[i]->function, function) == 0)
            return true;
    return false;
}
