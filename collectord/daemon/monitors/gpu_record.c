/*
 * Every shape is matched from the start of the record, since the kernel also logs names that users
 * choose, and those must not pass for a driver's words.
 */
#include "collectord/daemon/monitors/gpu_record.h"

#include <limits.h>
#include <stdlib.h>

#include "shm/base/util.h"
#include "shm/format/segment.h"

#define XID_OFF_THE_BUS 79
#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"

static bool skip(const char **text, const char *prefix) {
    bool found = starts_with(*text, prefix);
    *text += found ? strlen(prefix) : 0;
    return found;
}

static bool skip_past(const char **text, const char *end) {
    const char *found = strstr(*text, end);
    if (found)
        *text = found + strlen(end);
    return found;
}

/* -1 if there is none, or if it is too large. */
static int take_number(const char **text) {
    size_t length = strspn(*text, DIGITS);
    unsigned long number = length ? strtoul(*text, NULL, 10) : ULONG_MAX;
    *text += length;
    return number > INT_MAX ? -1 : (int)number;
}

static pid_t take_pid(const char **text) {
    int number = take_number(text);
    return number < 0 ? 0 : number;
}

static bool take_hex(const char **text, size_t fewest, size_t most, uint32_t *out) {
    size_t length = strspn(*text, HEX_DIGITS);
    if (length < fewest || length > most)
        return false;
    *out = (uint32_t)strtoul(*text, NULL, 16);
    *text += length;
    return true;
}

uint64_t pci_address_parse(const char **text) {
    uint32_t domain;
    uint32_t bus;
    uint32_t slot;
    return take_hex(text, 4, 8, &domain) && skip(text, ":") && take_hex(text, 2, 2, &bus) &&
                   skip(text, ":") && take_hex(text, 2, 2, &slot)
               ? pci_address(domain, (uint8_t)bus, (uint8_t)slot)
               : 0;
}

/* By the words after the process's name, since a user chooses that. */
static enum fault_detail detail_of_xid(const char *text) {
    static const struct {
        const char *words;
        enum fault_detail detail;
    } details[] = {
        {" Fatal ", DETAIL_NONE},         {" Nonfatal XC1 ", DETAIL_ENDS_PROGRAMS},
        {" Nonfatal ", DETAIL_NONFATAL},  {"reset gpu to activate", DETAIL_RESET_LATER},
        {"RST: Yes", DETAIL_RESET_LATER}, {") to 0x1 (", DETAIL_RESET},
        {") to 0x2 (", DETAIL_REBOOT},    {") to 0x4 (", DETAIL_RESET_LATER},
    };
    if (skip_past(&text, ", name="))
        text += strcspn(text, ",");
    for (size_t i = 0; i < ARRAY_SIZE(details); i++)
        if (strstr(text, details[i].words))
            return details[i].detail;
    return DETAIL_NONE;
}

/* "[PCI:]ADDRESS[ GPU-I:N[ GPU-CI:N]]): CODE, [pid=PID, [name=NAME, ]]TEXT" */
static enum gpu_record parse_xid(const char *text, struct gpu_fault *fault) {
    skip(&text, "PCI:");
    fault->device = pci_address_parse(&text);
    text += strcspn(text, ")");
    int code = fault->device && skip(&text, "): ") ? take_number(&text) : -1;
    if (code < 0 || !skip(&text, ","))
        return GPU_RECORD_NONE;
    fault->code = (unsigned)code;
    if (skip(&text, " pid=")) {
        skip(&text, "'");
        fault->pid = take_pid(&text);
    }
    fault->detail = fault->driver == DRIVER_NVIDIA ? detail_of_xid(text)
                    : starts_with(text, " Fatal,") ? DETAIL_NONE
                                                   : DETAIL_NONFATAL;
    /* A switch's further records, "Severity" and "Data", repeat the code. */
    return fault->driver == DRIVER_NVIDIA || starts_with(text, " Fatal,") ||
                   starts_with(text, " Non-fatal,")
               ? GPU_RECORD_FAULT
               : GPU_RECORD_NONE;
}

/* The driver has two ways to say this without its Xid. */
static enum gpu_record parse_fall_off_bus(const char *text, struct gpu_fault *fault) {
    fault->device = pci_address_parse(&text);
    fault->code = XID_OFF_THE_BUS;
    return fault->device && strstr(text, "fallen off the bus") ? GPU_RECORD_FAULT : GPU_RECORD_NONE;
}

/* "NAME pid PID thread NAME pid TID". If a name imitates the middle, only the end is certain. */
static pid_t pid_of_task(const char *text) {
    pid_t process = 0;
    pid_t thread = 0;
    size_t middles = 0;
    while (skip_past(&text, " pid ")) {
        thread = take_pid(&text);
        if (starts_with(text, " thread ")) {
            process = thread;
            middles++;
        }
        text--; /* one label may end with the blank that begins the next */
    }
    return middles == 1 ? process : middles ? thread : 0;
}

/* "[HUB] [retry |no-retry |VMC ]page fault (src_id:…[, for process TASK])" */
static bool parse_page_fault(const char *text, struct gpu_fault *fault) {
    if (!skip(&text, "[") || !skip_past(&text, "] "))
        return false;
    skip(&text, "no-");
    skip(&text, "retry ");
    skip(&text, "VMC ");
    if (!skip(&text, "page fault (src_id:"))
        return false;
    fault->code = AMDGPU_PAGE_FAULT;
    fault->pid = pid_of_task(text);
    skip_past(&text, " vmid:");
    fault->detail = starts_with(text, "0 ") ? DETAIL_OF_DRIVER : DETAIL_NONE;
    return true;
}

static bool is_ring_timeout(const char *text) {
    if (!skip(&text, "ring "))
        return false;
    text += strcspn(text, " ");
    return starts_with(text, " timeout, ");
}

static bool is_failed_reset(const char *text) {
    return skip(&text, "GPU reset(") && take_number(&text) >= 0 && starts_with(text, ") failed");
}

/* "[{N}] [socket: N, die: N[,] ]COUNT [new ]KIND hardware errors detected in BLOCK block". Not the
 * totals, which are printed again whenever someone asks for them. */
static enum amdgpu_code code_of_memory_error(const char *text) {
    if (skip(&text, "{") && !skip_past(&text, "}"))
        return AMDGPU_CODE_COUNT;
    skip(&text, " ");
    if (skip(&text, "uncorrectable hardware error(") ||
        skip(&text, "Uncorrectable hardware error("))
        return AMDGPU_UNCORRECTABLE;
    if (skip(&text, "socket: ") && skip_past(&text, ", die: "))
        skip_past(&text, " ");
    if (take_number(&text) <= 0 || strstr(text, " in total "))
        return AMDGPU_CODE_COUNT;
    bool is_new = skip(&text, " new");
    return starts_with(text, " uncorrectable hardware errors")        ? AMDGPU_UNCORRECTABLE
           : is_new && starts_with(text, " deferred hardware errors") ? AMDGPU_DEFERRED
                                                                      : AMDGPU_CODE_COUNT;
}

static enum gpu_record parse_amdgpu(const char *text, struct gpu_fault *fault) {
    fault->driver = DRIVER_AMDGPU;
    skip(&text, "amdgpu: ");
    skip(&text, "[drm] ");
    skip(&text, "*ERROR* ");
    text += strspn(text, " ");
    if (skip(&text, "in page starting at address "))
        return GPU_RECORD_ADDRESS;
    if (skip(&text, "in process") || skip(&text, "for process") || skip(&text, "Process")) {
        fault->pid = pid_of_task(text);
        return strstr(text, " thread ") ? GPU_RECORD_PROCESS : GPU_RECORD_NONE;
    }
    if (parse_page_fault(text, fault))
        return GPU_RECORD_OPENING;
    fault->code =
        is_ring_timeout(text)                  ? AMDGPU_RING_TIMEOUT
        : starts_with(text, "GPU reset begin") ? AMDGPU_RESET
        : is_failed_reset(text)                ? AMDGPU_RESET_FAILED
        : starts_with(text, "GPU reset for ") && strstr(text, " poison consumption") ? AMDGPU_POISON
        : starts_with(text, "MES might be in unrecoverable state") ? AMDGPU_SCHEDULER_HANG
                                                                   : code_of_memory_error(text);
    return fault->code == AMDGPU_CODE_COUNT     ? GPU_RECORD_NONE
           : fault->code == AMDGPU_RING_TIMEOUT ? GPU_RECORD_OPENING
                                                : GPU_RECORD_FAULT;
}

enum gpu_record gpu_record_parse(const char *text, struct gpu_fault *out) {
    struct gpu_fault fault = {0};
    enum gpu_record record = GPU_RECORD_NONE;
    const char *rest = text;
    if (skip(&rest, "NVRM: Xid (")) {
        record = parse_xid(rest, &fault);
    } else if (skip(&rest, "nvidia-nvswitch")) {
        fault.driver = DRIVER_NVSWITCH;
        if (take_number(&rest) >= 0 && skip(&rest, ": SXid ("))
            record = parse_xid(rest, &fault);
    } else if (skip(&rest, "NVRM: GPU ") || skip(&rest, "NVRM: The NVIDIA GPU ")) {
        record = parse_fall_off_bus(rest, &fault);
    } else if (skip(&rest, "amdgpu ")) {
        fault.device = pci_address_parse(&rest);
        if (fault.device && skip(&rest, ".") && take_number(&rest) >= 0 && skip(&rest, ": "))
            record = parse_amdgpu(rest, &fault);
    } else if (skip(&rest, "[drm:amdgpu_job_timedout") && skip_past(&rest, "] ")) {
        /* Older kernels name no device for a timeout. */
        record = parse_amdgpu(rest, &fault);
    }
    if (record == GPU_RECORD_NONE)
        return record;
    /* A record that adds to another need not repeat its device. */
    if (record == GPU_RECORD_PROCESS || record == GPU_RECORD_ADDRESS) {
        skip(&rest, "amdgpu: ");
        skip(&rest, "*ERROR* ");
        text = rest + strspn(rest, " ");
    }
    copy_string(fault.text, sizeof fault.text, text);
    *out = fault;
    return record;
}
