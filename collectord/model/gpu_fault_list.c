#include "collectord/model/gpu_fault_list.h"
#include "collectord/base/memory.h"

/* A job may hang for long on a GPU that has failed. */
#define CERTAIN_AGE_MAX_NS (3600 * NS_PER_SECOND)
/* A fault that may have been any other process's. */
#define GUESSED_AGE_MAX_NS (60 * NS_PER_SECOND)

struct listed_fault {
    struct gpu_fault fault;
    bool is_inferred;
    uint64_t count;
    int64_t first_ns;
    int64_t last_ns;
};

static bool is_in_burst(const struct listed_fault *entry, int64_t now_ns) {
    return now_ns - entry->last_ns < GPU_FAULT_BURST_NS;
}

static bool is_hardware(const struct gpu_fault *fault) {
    return gpu_fault_kind(fault)->blame == BLAME_HARDWARE;
}

static bool is_alike(const struct gpu_fault *a, const struct gpu_fault *b) {
    return a->driver == b->driver && a->code == b->code && a->detail == b->detail &&
           a->device == b->device;
}

static void remove_at(struct gpu_fault_list *list, size_t index) {
    list->count--;
    memmove(&list->entries[index], &list->entries[index + 1],
            (list->count - index) * sizeof *list->entries);
}

/* The start of a burst says most, so it yields only to a fault of the hardware. */
static bool make_room(struct gpu_fault_list *list, const struct gpu_fault *fault, int64_t now_ns) {
    for (size_t i = 0; list->count == GPU_FAULTS_KEPT && i < list->count; i++)
        if (!is_in_burst(&list->entries[i], now_ns))
            remove_at(list, i);
    for (size_t i = list->count; list->count == GPU_FAULTS_KEPT && is_hardware(fault) && i--;)
        if (!is_hardware(&list->entries[i].fault))
            remove_at(list, i);
    return list->count < GPU_FAULTS_KEPT;
}

bool gpu_fault_list_add(struct gpu_fault_list *list, const struct gpu_fault *fault,
                        bool is_inferred, int64_t realtime_ns) {
    for (size_t i = 0; i < list->count; i++) {
        struct listed_fault *entry = &list->entries[i];
        if (is_alike(&entry->fault, fault) && entry->is_inferred == is_inferred &&
            is_in_burst(entry, realtime_ns)) {
            entry->count++;
            entry->last_ns = realtime_ns;
            return false;
        }
    }
    if (!make_room(list, fault, realtime_ns))
        return false;
    if (!list->entries)
        list->entries = xcalloc(GPU_FAULTS_KEPT, sizeof *list->entries);
    struct listed_fault *entry = &list->entries[list->count++];
    *entry = (struct listed_fault){*fault, is_inferred, 1, realtime_ns, realtime_ns};
    if (is_inferred) {
        entry->fault.pid = 0;
        memset(entry->fault.text, 0, sizeof entry->fault.text);
    }
    return true;
}

void gpu_fault_list_done(struct gpu_fault_list *list) {
    free(list->entries);
    *list = (struct gpu_fault_list){0};
}

static bool belongs_to(const struct listed_fault *entry, int64_t incident_ns) {
    bool is_guess = entry->is_inferred && !gpu_fault_kind(&entry->fault)->hits_device;
    return entry->first_ns - GPU_FAULT_LATE_NS <= incident_ns &&
           entry->last_ns + (is_guess ? GUESSED_AGE_MAX_NS : CERTAIN_AGE_MAX_NS) >= incident_ns;
}

static struct driver_fault driver_fault_of(const struct listed_fault *entry) {
    const struct gpu_fault *fault = &entry->fault;
    const struct gpu_fault_kind *kind = gpu_fault_kind(fault);
    char code[GPU_FAULT_NAME_SIZE];
    char device[GPU_FAULT_NAME_SIZE];
    return (struct driver_fault){.time_ns = entry->first_ns,
                                 .driver = stored_text(driver_names[fault->driver]),
                                 .code = stored_text(gpu_fault_code_name(fault, code)),
                                 .meaning = stored_text(kind->meaning),
                                 .blame = kind->blame,
                                 .recovery = kind->recovery,
                                 .action = stored_text(kind->action),
                                 .device = stored_text(gpu_device_name(fault->device, device)),
                                 .inferred = entry->is_inferred,
                                 .count = entry->count,
                                 .text = stored_text(fault->text)};
}

void summary_set_gpu_faults(struct summary *summary, const struct gpu_fault_list *list) {
    size_t count = 0;
    for (size_t i = 0; list && i < list->count; i++)
        count += belongs_to(&list->entries[i], summary->time_ns);
    if (!count || count < summary->gpu_fault_count)
        return;
    while (summary->gpu_fault_count)
        record_done(&driver_fault_record, &summary->gpu_faults[--summary->gpu_fault_count]);
    for (size_t i = 0; i < list->count; i++)
        if (belongs_to(&list->entries[i], summary->time_ns))
            *array_push(summary->gpu_faults, summary->gpu_fault_count) =
                driver_fault_of(&list->entries[i]);
}
