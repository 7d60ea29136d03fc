/* A line of the kernel log, through to an incident's summary. */
#include "collectord/base/memory.h"
#include "collectord/daemon/monitors/gpu_record.h"
#include "collectord/daemon/monitors/kernel_record.h"
#include "collectord/model/gpu_fault_list.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    auto_free char *line = xmemdup(data, size, size + 1);
    const char *text = kernel_record_text(line, false);
    struct gpu_fault fault;
    enum gpu_record record = text ? gpu_record_parse(text, &fault) : GPU_RECORD_NONE;
    if (record != GPU_RECORD_FAULT && record != GPU_RECORD_OPENING)
        return 0;
    struct gpu_fault_list list = {0};
    gpu_fault_list_add(&list, &fault, false, 0);
    auto_summary struct summary *summary = record_new(&summary_record);
    summary_set_gpu_faults(summary, &list);
    if (fault.pid < 0 || !*summary->gpu_faults[0].text)
        abort();
    gpu_fault_list_done(&list);
    return 0;
}
