#include "collectord/model/frames.h"

#include "collectord/model/json_values.h"
#include "shm/base/util.h"
#include <string.h>

static bool is_in_module(const json_t *frame, const char *prefix) {
    return starts_with(path_base(member_text(frame, "module")), prefix);
}

static bool is_standard_cxx(const json_t *frame) {
    const char *function = member_text(frame, "function");
    return starts_with(function, "std::") || starts_with(function, "__gnu_cxx::") ||
           strstr(member_text(frame, "file"), "/include/c++/") ||
           is_in_module(frame, "libstdc++.so") || is_in_module(frame, "libc++.so") ||
           is_in_module(frame, "libc++abi.so");
}

bool frame_is_python(const json_t *frame) {
    return strcmp(member_text(frame, "language"), "python") == 0;
}

bool frame_is_script(const json_t *frame) {
    static const char *const libraries[] = {"/site-packages/", "/dist-packages/", "/lib/python3",
                                            "/lib64/python3", "<frozen "};
    for (size_t i = 0; i < ARRAY_SIZE(libraries); i++)
        if (strstr(member_text(frame, "file"), libraries[i]))
            return false;
    return frame_is_python(frame) && !frame_is_hidden(frame);
}

bool frame_is_hidden(const json_t *frame) {
    if (frame_is_python(frame))
        return strstr(member_text(frame, "file"), "/afterlog/__init__.py");
    return member_is_set(frame, "internal") || member_is_set(frame, "interpreter") ||
           is_standard_cxx(frame);
}

bool frame_is_c_runtime(const json_t *frame) {
    static const char *const modules[] = {"libc.so",     "libc-2.",  "libm.so",    "libpthread",
                                          "libgcc_s.so", "ld-linux", "linux-vdso", "[vdso]"};
    for (size_t i = 0; i < ARRAY_SIZE(modules); i++)
        if (is_in_module(frame, modules[i]))
            return true;
    return starts_with(member_text(frame, "file"), "/usr/include/") &&
           strstr(member_text(frame, "file"), "/bits/");
}

bool frame_is_own(const json_t *frame) {
    return (member_is_set(frame, "module") || frame_is_python(frame)) && !frame_is_hidden(frame) &&
           !frame_is_c_runtime(frame) && strcmp(member_text(frame, "function"), "_start") != 0;
}

bool frame_is_transport(const json_t *frame) {
    static const char *const modules[] = {
        "libmpi",  "libopen-pal", "libopen-rte", "libpmi",  "mca_",     "libucp.",
        "libuct",  "libucs.",     "libfabric",   "libpsm",  "libnccl",  "librccl",
        "libgloo", "libcuda",     "libamdhip",   "libhsa-", "libOpenCL"};
    const char *module = path_base(member_text(frame, "module"));
    for (size_t i = 0; i < ARRAY_SIZE(modules); i++)
        if (starts_with(module, modules[i]))
            return true;
    /* They may be linked statically. */
    const char *function = member_text(frame, "function");
    return starts_with(function, "PMPI_") || starts_with(function, "MPI_") ||
           starts_with(function, "c10d::");
}

static int ownness(const json_t *frame) {
    return !frame_is_own(frame)        ? 0
           : frame_is_script(frame)    ? 4
           : frame_is_python(frame)    ? 3
           : frame_is_transport(frame) ? 1
                                       : 2;
}

const json_t *frames_own_frame(const json_t *frames) {
    const json_t *best = NULL;
    int best_ownness = 0;
    size_t index;
    const json_t *frame;
    json_array_foreach (frames, index, frame) {
        if (ownness(frame) > best_ownness)
            best_ownness = ownness(best = frame);
    }
    return best;
}

const json_t *thread_own_frame(const json_t *thread) {
    return frames_own_frame(json_object_get(thread, "frames"));
}
