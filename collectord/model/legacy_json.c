#include "collectord/model/frames.h"

#include "collectord/base/memory.h"
#include "collectord/model/json_values.h"
#include "collectord/model/mpi_text.h"
#include "shm/base/text.h"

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

bool json_frame_is_python(const json_t *frame) {
    return strcmp(member_text(frame, "language"), "python") == 0;
}

bool json_frame_is_script(const json_t *frame) {
    static const char *const libraries[] = {"/site-packages/", "/dist-packages/", "/lib/python3",
                                            "/lib64/python3", "<frozen "};
    for (size_t i = 0; i < ARRAY_SIZE(libraries); i++)
        if (strstr(member_text(frame, "file"), libraries[i]))
            return false;
    return json_frame_is_python(frame) && !json_frame_is_hidden(frame);
}

bool json_frame_is_hidden(const json_t *frame) {
    if (json_frame_is_python(frame))
        return strstr(member_text(frame, "file"), "/afterlog/__init__.py");
    return member_is_set(frame, "internal") || member_is_set(frame, "interpreter") ||
           is_standard_cxx(frame);
}

bool json_frame_is_c_runtime(const json_t *frame) {
    static const char *const modules[] = {"libc.so",     "libc-2.",  "libm.so",    "libpthread",
                                          "libgcc_s.so", "ld-linux", "linux-vdso", "[vdso]"};
    for (size_t i = 0; i < ARRAY_SIZE(modules); i++)
        if (is_in_module(frame, modules[i]))
            return true;
    return starts_with(member_text(frame, "file"), "/usr/include/") &&
           strstr(member_text(frame, "file"), "/bits/");
}

bool json_frame_is_own(const json_t *frame) {
    return (member_is_set(frame, "module") || json_frame_is_python(frame)) &&
           !json_frame_is_hidden(frame) && !json_frame_is_c_runtime(frame) &&
           strcmp(member_text(frame, "function"), "_start") != 0;
}

bool json_frame_is_transport(const json_t *frame) {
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
    return !json_frame_is_own(frame)        ? 0
           : json_frame_is_script(frame)    ? 4
           : json_frame_is_python(frame)    ? 3
           : json_frame_is_transport(frame) ? 1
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

const json_t *json_thread_own_frame(const json_t *thread) {
    return frames_own_frame(json_object_get(thread, "frames"));
}

static void append_number(struct text *text, const json_t *call, const char *key,
                          const char *before, const char *after) {
    if (!json_is_integer(json_object_get(call, key)))
        return;
    text_append(text, before);
    text_append_number(text, (uint64_t)member_integer(call, key), 10, 1);
    text_append(text, after);
}

char *json_mpi_call_text(const json_t *call) {
    char buffer[256];
    struct text text = text_over(buffer, sizeof buffer);
    text_append(&text, member_text(call, "name"));
    append_number(&text, call, "sequence", " #", "");
    append_number(&text, call, "root", " (root ", ")");
    append_number(&text, call, "to", " to rank ", "");
    append_number(&text, call, "from", " from rank ", "");
    text_append(&text, json_is_null(json_object_get(call, "from")) ? " from any rank" : "");
    append_number(&text, call, "tag", ", tag ", "");
    const char *communicator = member_text(call, "communicator");
    if (*communicator && strcmp(communicator, WORLD_NAME) != 0) {
        text_append(&text, " on communicator ");
        text_append_bytes(&text, communicator, strnlen(communicator, 6));
    }
    return xstrdup(text.data);
}
