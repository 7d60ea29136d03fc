/* The driver's calls that launch work, wait for it, or change what a wait means. */
#pragma once

#include <stdbool.h>

#include "libclient/adapters/cuda/nvidia.h"

enum operation_kind {
    OPERATION_NONE,
    OPERATION_KERNEL,
    OPERATION_KERNEL_EX,
    OPERATION_GRAPH,
    OPERATION_COPY,
    OPERATION_COPY_2D,
    OPERATION_COPY_3D,
    OPERATION_BLOCKING_READ,
    OPERATION_WAIT_FOR_STREAM,
    OPERATION_WAIT_FOR_CONTEXT,
    OPERATION_WAIT_FOR_EVENT,
    OPERATION_RECORD_EVENT,
    OPERATION_FORGET_EVENT,
    OPERATION_FOLLOW_EVENT,
    OPERATION_BEGIN_CAPTURE,
    OPERATION_END_CAPTURE,
};

/* A call, with its arguments read. */
struct operation {
    enum operation_kind kind;
    const char *name; /* of work that is no kernel */
    CUcontext context;
    CUstream stream; /* never 0, but CU_STREAM_LEGACY or CU_STREAM_PER_THREAD */
    CUevent event;
};

bool operation_is_known(CUpti_CallbackId id);
/* False for any other call. */
bool operation_read(CUpti_CallbackId id, const CUpti_CallbackData *data, struct operation *out);
