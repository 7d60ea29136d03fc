/* The lines with which a GPU's runtime tells of a fatal error. */
#pragma once

#define ROCM_MEMORY_FAULT "Memory access fault by GPU node-"
#define ROCM_HARDWARE_EXCEPTION "HW Exception by GPU node-"
#define HIP_QUEUE_ERROR " aborting with error : "
/* Of the record of a kernel's failed assert. */
#define DEVICE_ASSERT_COMPONENT "cuda-assert"
/* Before the size of an allocation that failed. PyTorch has the same words. */
#define GPU_ALLOCATION_LABEL "tried to allocate "
