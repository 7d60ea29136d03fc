#include "collectord/daemon/gpus/amdgpu.h"

#include "collectord/base/memory.h"
#include "collectord/base/proc.h"

static void read_line(const char *folder, const char *file, char *out, size_t size) {
    read_text(out, size, "%s/%s", folder, file);
    out[strcspn(out, "\n")] = '\0';
}

/* The number that follows `label`. */
static struct optional number_in(const char *folder, const char *file, const char *label) {
    char text[128];
    const char *found =
        read_text(text, sizeof text, "%s/%s", folder, file) ? strstr(text, label) : NULL;
    return optional_if(found, found ? strtoll(found + strlen(label), NULL, 10) : 0);
}

/* A line is "PAGE : SIZE : FLAG", for reserved, pending or failed. */
static void read_bad_pages(const char *folder, struct gpu_reading *reading) {
    char text[8192];
    if (!read_text(text, sizeof text, "%s/ras/gpu_vram_bad_pages", folder))
        return;
    reading->remapped_rows.known = true;
    for (const char *at = text; (at = strstr(at, ": R")); at++)
        reading->remapped_rows.value++;
    reading->remap_pending = strstr(text, ": P");
    reading->remap_failed = strstr(text, ": F");
}

bool amdgpu_read(uint64_t device, struct gpu_reading *reading) {
    char name[GPU_FAULT_NAME_SIZE];
    auto_free char *folder =
        concat("/sys/bus/pci/devices/", gpu_device_name(device, name), ".0", NULL);
    reading->memory_total = number_in(folder, "mem_info_vram_total", "");
    if (!reading->memory_total.known)
        return false;
    reading->memory_used = number_in(folder, "mem_info_vram_used", "");
    read_line(folder, "product_name", reading->model, sizeof reading->model);
    read_line(folder, "unique_id", reading->uuid, sizeof reading->uuid);
    read_line(folder, "serial_number", reading->serial, sizeof reading->serial);
    reading->corrected_errors = number_in(folder, "ras/umc_err_count", "ce:");
    reading->uncorrected_errors = number_in(folder, "ras/umc_err_count", "ue:");
    read_bad_pages(folder, reading);
    return reading->is_known = true;
}
