#include "libclient/adapters/opencl/errors.h"

#include "libclient/adapters/opencl/driver.h"
#include "shm/base/util.h"

/* What NVIDIA's driver returns after a kernel has faulted. No header has it. */
#define NVIDIA_ILLEGAL_ACCESS (-9999)

#define NAME(status) [-(status)] = #status
static const char *const names[] = {NAME(CL_DEVICE_NOT_FOUND),
                                    NAME(CL_DEVICE_NOT_AVAILABLE),
                                    NAME(CL_COMPILER_NOT_AVAILABLE),
                                    NAME(CL_MEM_OBJECT_ALLOCATION_FAILURE),
                                    NAME(CL_OUT_OF_RESOURCES),
                                    NAME(CL_OUT_OF_HOST_MEMORY),
                                    NAME(CL_PROFILING_INFO_NOT_AVAILABLE),
                                    NAME(CL_MEM_COPY_OVERLAP),
                                    NAME(CL_IMAGE_FORMAT_MISMATCH),
                                    NAME(CL_IMAGE_FORMAT_NOT_SUPPORTED),
                                    NAME(CL_BUILD_PROGRAM_FAILURE),
                                    NAME(CL_MAP_FAILURE),
                                    NAME(CL_MISALIGNED_SUB_BUFFER_OFFSET),
                                    NAME(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST),
                                    NAME(CL_COMPILE_PROGRAM_FAILURE),
                                    NAME(CL_LINKER_NOT_AVAILABLE),
                                    NAME(CL_LINK_PROGRAM_FAILURE),
                                    NAME(CL_DEVICE_PARTITION_FAILED),
                                    NAME(CL_KERNEL_ARG_INFO_NOT_AVAILABLE),
                                    NAME(CL_INVALID_VALUE),
                                    NAME(CL_INVALID_DEVICE_TYPE),
                                    NAME(CL_INVALID_PLATFORM),
                                    NAME(CL_INVALID_DEVICE),
                                    NAME(CL_INVALID_CONTEXT),
                                    NAME(CL_INVALID_QUEUE_PROPERTIES),
                                    NAME(CL_INVALID_COMMAND_QUEUE),
                                    NAME(CL_INVALID_HOST_PTR),
                                    NAME(CL_INVALID_MEM_OBJECT),
                                    NAME(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR),
                                    NAME(CL_INVALID_IMAGE_SIZE),
                                    NAME(CL_INVALID_SAMPLER),
                                    NAME(CL_INVALID_BINARY),
                                    NAME(CL_INVALID_BUILD_OPTIONS),
                                    NAME(CL_INVALID_PROGRAM),
                                    NAME(CL_INVALID_PROGRAM_EXECUTABLE),
                                    NAME(CL_INVALID_KERNEL_NAME),
                                    NAME(CL_INVALID_KERNEL_DEFINITION),
                                    NAME(CL_INVALID_KERNEL),
                                    NAME(CL_INVALID_ARG_INDEX),
                                    NAME(CL_INVALID_ARG_VALUE),
                                    NAME(CL_INVALID_ARG_SIZE),
                                    NAME(CL_INVALID_KERNEL_ARGS),
                                    NAME(CL_INVALID_WORK_DIMENSION),
                                    NAME(CL_INVALID_WORK_GROUP_SIZE),
                                    NAME(CL_INVALID_WORK_ITEM_SIZE),
                                    NAME(CL_INVALID_GLOBAL_OFFSET),
                                    NAME(CL_INVALID_EVENT_WAIT_LIST),
                                    NAME(CL_INVALID_EVENT),
                                    NAME(CL_INVALID_OPERATION),
                                    NAME(CL_INVALID_GL_OBJECT),
                                    NAME(CL_INVALID_BUFFER_SIZE),
                                    NAME(CL_INVALID_MIP_LEVEL),
                                    NAME(CL_INVALID_GLOBAL_WORK_SIZE),
                                    NAME(CL_INVALID_PROPERTY),
                                    NAME(CL_INVALID_IMAGE_DESCRIPTOR),
                                    NAME(CL_INVALID_COMPILER_OPTIONS),
                                    NAME(CL_INVALID_LINKER_OPTIONS),
                                    NAME(CL_INVALID_DEVICE_PARTITION_COUNT),
                                    NAME(CL_INVALID_PIPE_SIZE),
                                    NAME(CL_INVALID_DEVICE_QUEUE),
                                    NAME(CL_INVALID_SPEC_ID),
                                    NAME(CL_MAX_SIZE_RESTRICTION_EXCEEDED)};

static bool has_cancelled;

void errors_note_cancellation(void) {
    store_relaxed(&has_cancelled, true);
}

static bool tells_of_fault(int status) {
    return status == CL_OUT_OF_RESOURCES || status == CL_INVALID_COMMAND_QUEUE ||
           (status == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST &&
            !load_relaxed(&has_cancelled)) ||
           status == NVIDIA_ILLEGAL_ACCESS;
}

void errors_report(const char *function, int status, bool was_waiting) {
    bool is_named = status < 0 && status > -(int)ARRAY_SIZE(names);
    afterlog_trace_failure(function, status, is_named ? names[-status] : NULL,
                           was_waiting && tells_of_fault(status));
}
