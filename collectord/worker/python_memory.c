#include "collectord/worker/python_memory.h"

#include "collectord/base/memory.h"

/* Reads are bounded, since the process is stopped meanwhile and a damaged list may be a loop. */
#define PAGE_READS_MAX 20000
#define READS_MAX 5000000
#define PAGE_COUNT 256

struct python_memory {
    struct python_layout layout;
    struct python_reader reader;
    struct live_process *process;
    size_t reads;
    size_t page_reads;
    uint64_t addresses[PAGE_COUNT];
    char pages[PAGE_COUNT][SEGMENT_ALIGNMENT];
};

static const char *page_at(struct python_memory *memory, uint64_t address) {
    size_t index = address / SEGMENT_ALIGNMENT % PAGE_COUNT;
    if (!address || memory->addresses[index] == address)
        return address ? memory->pages[index] : NULL;
    bool is_read =
        memory->page_reads++ < PAGE_READS_MAX &&
        live_process_read(memory->process, address, memory->pages[index], SEGMENT_ALIGNMENT);
    memory->addresses[index] = is_read ? address : 0;
    return is_read ? memory->pages[index] : NULL;
}

static bool read_cached(void *context, uint64_t address, void *out, size_t size) {
    struct python_memory *memory = context;
    for (size_t done = 0, step; done < size; done += step) {
        size_t offset = (address + done) % SEGMENT_ALIGNMENT;
        const char *page =
            memory->reads++ < READS_MAX ? page_at(memory, address + done - offset) : NULL;
        if (!page)
            return false;
        step = min_size(size - done, SEGMENT_ALIGNMENT - offset);
        memcpy((char *)out + done, page + offset, step);
    }
    return true;
}

struct python_memory *python_memory_new(const struct capture *capture) {
    uint64_t address = capture->reader->header.python_layout_address;
    struct python_layout layout;
    if (!capture->is_stopped || !address ||
        !live_process_read(capture->process, address, &layout, sizeof layout))
        return NULL;
    struct python_memory *memory = xcalloc(1, sizeof *memory);
    memory->layout = layout;
    memory->reader = (struct python_reader){&memory->layout, read_cached, memory};
    memory->process = capture->process;
    return memory;
}

const struct python_reader *python_memory_reader(const struct python_memory *memory) {
    return &memory->reader;
}
