#include "collectord/daemon/monitors/gpu_files.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/base/proc.h"
#include "collectord/daemon/monitors/gpu_record.h"

#define NVIDIA_FILE "/dev/nvidia"
#define NVIDIA_GPUS "/proc/driver/nvidia/gpus"
#define RENDER_FILE "/dev/dri/renderD"
/* A runtime opens its devices early, and no process may keep the collector busy. */
#define DESCRIPTORS_READ_MAX 1024

/* -1 unless `path` is `prefix` and a number. */
static long minor_of(const char *path, const char *prefix) {
    if (!starts_with(path, prefix) || !isdigit((unsigned char)path[strlen(prefix)]))
        return -1;
    return strtol(path + strlen(prefix), NULL, 10);
}

static uint64_t nvidia_device(long minor) {
    auto_closedir DIR *listing = listing_open(AT_FDCWD, NVIDIA_GPUS);
    for (const char *name; (name = listing_next(listing));) {
        char text[2048];
        read_text(text, sizeof text, NVIDIA_GPUS "/%s/information", name);
        const char *field = status_field(text, "Device Minor");
        if (*field && strtol(field, NULL, 10) == minor)
            return pci_address_parse(&name);
    }
    return 0;
}

static uint64_t render_device(long minor) {
    auto_free char *link = string_printf("/sys/class/drm/renderD%ld/device", minor);
    char target[PATH_MAX] = "";
    if (readlink(link, target, sizeof target - 1) < 0)
        return 0;
    const char *name = path_base(target);
    return pci_address_parse(&name);
}

static void add_once(uint64_t devices[DEVICE_COUNT], uint64_t device) {
    size_t i = 0;
    while (i < DEVICE_COUNT && devices[i] && devices[i] != device)
        i++;
    if (i < DEVICE_COUNT)
        devices[i] = device;
}

void gpu_files_read(pid_t pid, uint64_t devices[DEVICE_COUNT]) {
    memset(devices, 0, DEVICE_COUNT * sizeof *devices);
    auto_free char *folder = string_printf("/proc/%d/fd", pid);
    auto_closedir DIR *listing = listing_open(AT_FDCWD, folder);
    const char *name;
    for (size_t i = 0; i < DESCRIPTORS_READ_MAX && (name = listing_next(listing)); i++) {
        /* By name, since stat() could hang on the file system of some other descriptor. */
        char path[64] = "";
        if (readlinkat(dirfd(listing), name, path, sizeof path - 1) < 0)
            continue;
        if (minor_of(path, NVIDIA_FILE) >= 0)
            add_once(devices, nvidia_device(minor_of(path, NVIDIA_FILE)));
        else if (minor_of(path, RENDER_FILE) >= 0)
            add_once(devices, render_device(minor_of(path, RENDER_FILE)));
    }
}
