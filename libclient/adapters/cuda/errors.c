/* Not by cuGetErrorString(), since a callback must not call the driver. */
#include "libclient/adapters/cuda/errors.h"

#include <afterlog.h>
#include <stdio.h>

#include "cuda_toolkit.h"
#include "libclient/adapters/cuda/nvidia.h"
#include "shm/base/util.h"
#include "shm/format/gpu_lines.h"

#define CODE_COUNT 1000

static const char *const driver_names[CODE_COUNT] = {DRIVER_ERROR_NAMES};
static const char *const runtime_names[CODE_COUNT] = {RUNTIME_ERROR_NAMES};

/* By number, since the driver may be newer than the headers. */
static const struct meaning {
    int code;
    bool is_fatal;
    const char *text;
} meanings[] = {
    {1, false, "an argument is invalid"},
    {2, false, "out of memory"},
    {3, false, "CUDA is not initialized, or this is a child of fork()"},
    {9, false, "the grid or the block has an invalid size"},
    {35, false, "the driver is older than the runtime"},
    {46, false, "the GPU is busy or unavailable"},
    {100, false, "no GPU is visible"},
    {101, false, "no GPU has that number"},
    {209, false, "the program has no code for this GPU"},
    {214, true, "uncorrectable memory error"},
    {220, true, "uncorrectable NVLink error"},
    {222, false, "the PTX is newer than the driver"},
    {226, true, "the GPU contained an error, of hardware or in an access to a peer"},
    {400, false, "a stream, event or other handle is invalid"},
    {700, true, "a kernel used an illegal address"},
    {701, false, "the launch needs too many registers or threads"},
    {702, true, "a kernel ran past the time limit"},
    {710, true, "an assertion failed in a kernel"},
    {714, true, "a kernel overflowed or damaged its stack"},
    {715, true, "a kernel ran an illegal instruction"},
    {716, true, "a kernel used a misaligned address"},
    {717, true, "a kernel used an address of the wrong memory space"},
    {718, true, "a kernel jumped to an invalid address"},
    {719, true, "a kernel raised an exception"},
    {721, true, "a kernel ended without freeing its tensor memory"},
    {810, true, "the MPS server ended this client"},
    {900, false, "the call is not allowed while a stream is captured"},
    {911, true, "a device outside CUDA reported an error"},
};

static const struct meaning *meaning_of(int code) {
    for (size_t i = 0; i < ARRAY_SIZE(meanings); i++)
        if (meanings[i].code == code)
            return &meanings[i];
    return NULL;
}

bool error_is_fatal(int code) {
    const struct meaning *meaning = meaning_of(code);
    return meaning && meaning->is_fatal;
}

bool error_is_benign(int code) {
    /* The second is what destructors get once the process is exiting. */
    return code == CUDA_ERROR_NOT_READY || code == CUDA_ERROR_DEINITIALIZED ||
           code == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
}

void error_tell(const char *call, struct failure failure, bool as_fatal) {
    int code = failure.code;
    const char *const *names = failure.is_of_runtime ? runtime_names : driver_names;
    const char *name = code > 0 && code < CODE_COUNT ? names[code] : NULL;
    const struct meaning *meaning = meaning_of(code);
    char size[64] = "";
    char both[256];
    if (code == CUDA_ERROR_OUT_OF_MEMORY && failure.bytes)
        snprintf(size, sizeof size, "; " GPU_ALLOCATION_LABEL "%zu bytes", failure.bytes);
    if (name && meaning)
        snprintf(both, sizeof both, "%s%s (%s)", meaning->text, size, name);
    afterlog_trace_failure(call, code, !meaning ? name : name ? both : meaning->text, as_fatal);
}
