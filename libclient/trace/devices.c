#include <errno.h>
#include <stdio.h>

#include "libclient/core/segment_writer.h"
#include "libclient/include/afterlog.h"
#include "libclient/trace/chunk.h"
#include "shm/base/util.h"

/* With or without the domain, which NVIDIA's tools give eight digits. 0 if it is none. */
static uint64_t parse_address(const char *text) {
    unsigned domain;
    unsigned char bus;
    unsigned char slot;
    /* NOLINTBEGIN(cert-err34-c): the widths rule out an overflow */
    if (sscanf(text, "%8x:%2hhx:%2hhx", &domain, &bus, &slot) == 3)
        return pci_address(domain, bus, slot);
    return sscanf(text, "%2hhx:%2hhx", &bus, &slot) == 2 ? pci_address(0, bus, slot) : 0;
    /* NOLINTEND(cert-err34-c) */
}

int afterlog_trace_device(int device, const char *name, const char *pci_address) {
    int saved_errno = errno;
    uint64_t address = pci_address ? parse_address(pci_address) : 0;
    errno = saved_errno;
    if (device < 0 || device >= DEVICE_COUNT || (pci_address && *pci_address && !address))
        return -EINVAL;
    struct trace_chunk *chunk = trace_chunk();
    if (!chunk)
        return -ENOSPC;
    struct trace_device *entry = &chunk->devices[device];
    copy_string(entry->name, sizeof entry->name, name);
    entry->address = address;
    entry->is_named = true;
    store_relaxed(&segment_header()->device_addresses[device], address);
    return 0;
}
