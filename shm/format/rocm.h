/* The lines that ROCm's runtime prints before it aborts. */
#pragma once

#define ROCM_MEMORY_FAULT "Memory access fault by GPU node-"
#define ROCM_HARDWARE_EXCEPTION "HW Exception by GPU node-"
