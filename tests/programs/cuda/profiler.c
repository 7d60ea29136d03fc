/* Takes CUPTI as PyTorch's profiler does, and is linked with it likewise. */
#include <stdio.h>

#include "tests/programs/cuda/doubles.h"

void profiler_start(bool subscribes);
void profiler_stop(void);

static _Alignas(8) uint8_t own_buffer[1 << 16];
static size_t record_count;

static void on_callback(void *context, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                        const void *data) {
    (void)context, (void)domain, (void)id, (void)data;
}

static void lend(uint8_t **buffer, size_t *size, size_t *records_max) {
    *buffer = own_buffer;
    *size = sizeof own_buffer;
    *records_max = 0;
}

static void take_back(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                      size_t used) {
    (void)context, (void)stream, (void)size;
    for (CUpti_Activity *record = NULL;
         cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;)
        record_count++;
}

void profiler_start(bool subscribes) {
    if (subscribes &&
        cuptiSubscribe(&(CUpti_SubscriberHandle){0}, on_callback, NULL) != CUPTI_SUCCESS)
        return;
    cuptiActivityRegisterCallbacks(lend, take_back);
    cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

void profiler_stop(void) {
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    printf("the profiler has %zu records\n", record_count);
}
