/* Parses the records of NVIDIA's driver and of amdgpu. */
#pragma once

#include "collectord/model/gpu_fault.h"

enum gpu_record {
    GPU_RECORD_NONE,
    GPU_RECORD_FAULT,   /* all that will be said of it */
    GPU_RECORD_OPENING, /* a fault, which the next two kinds may add to */
    GPU_RECORD_PROCESS,
    GPU_RECORD_ADDRESS,
};

/* `text` is without the log's prefix. `out` is untouched if it is no such record. */
enum gpu_record gpu_record_parse(const char *text, struct gpu_fault *out);

/* Reads "DOMAIN:BUS:SLOT" and moves past it. Returns a pci_address(), or 0. */
uint64_t pci_address_parse(const char **text);
