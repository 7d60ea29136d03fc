/* The Python frames of each thread that has left none itself. */
#include "collectord/base/memory.h"
#include "collectord/worker/source.h"
#include "shm/python/python_stack.h"

/* Reads are bounded, since the process is stopped meanwhile and a damaged list may be a loop. */
#define PAGE_READS_MAX 20000
#define READS_MAX 5000000
#define PAGE_COUNT 256

struct page_cache {
    struct live_process *process;
    size_t reads;
    size_t page_reads;
    uint64_t addresses[PAGE_COUNT];
    char pages[PAGE_COUNT][SEGMENT_ALIGNMENT];
};

static const char *page_at(struct page_cache *cache, uint64_t address) {
    size_t index = address / SEGMENT_ALIGNMENT % PAGE_COUNT;
    if (!address || cache->addresses[index] == address)
        return address ? cache->pages[index] : NULL;
    bool is_read =
        cache->page_reads++ < PAGE_READS_MAX &&
        live_process_read(cache->process, address, cache->pages[index], SEGMENT_ALIGNMENT);
    cache->addresses[index] = is_read ? address : 0;
    return is_read ? cache->pages[index] : NULL;
}

static bool read_cached(void *context, uint64_t address, void *out, size_t size) {
    struct page_cache *cache = context;
    for (size_t done = 0, step; done < size; done += step) {
        size_t offset = (address + done) % SEGMENT_ALIGNMENT;
        const char *page =
            cache->reads++ < READS_MAX ? page_at(cache, address + done - offset) : NULL;
        if (!page)
            return false;
        step = min_size(size - done, SEGMENT_ALIGNMENT - offset);
        memcpy((char *)out + done, page + offset, step);
    }
    return true;
}

static struct thread_copy *find_thread(const struct snapshot *snapshot, uint64_t thread_pointer) {
    for (size_t i = 0; thread_pointer && i < snapshot->thread_count; i++)
        if (snapshot->threads[i].thread_pointer == thread_pointer)
            return &snapshot->threads[i];
    return NULL;
}

static void copy(struct capture *capture, void *state) {
    (void)state;
    uint64_t address = capture->reader->header.python_layout_address;
    struct python_layout layout;
    if (!capture->is_stopped || !address ||
        !live_process_read(capture->process, address, &layout, sizeof layout))
        return;
    if (layout.version != PYTHON_LAYOUT_VERSION) {
        summary_note(capture->summary,
                     "no Python frames: this interpreter's stacks cannot be read");
        return;
    }
    auto_free struct page_cache *cache = xcalloc(1, sizeof *cache);
    auto_free char *frames = xmalloc(PYTHON_FRAMES_SIZE_MAX);
    cache->process = capture->process;
    struct python_reader reader = {&layout, read_cached, cache};
    struct python_thread each = {0};
    for (size_t i = 0; i < PYTHON_THREADS_MAX && python_next_thread(&reader, &each); i++) {
        struct thread_copy *thread = find_thread(&capture->snapshot, each.thread_pointer);
        if (thread && !thread->python_frames_size)
            thread_copy_set_python(thread, frames, python_stack_write(&reader, each.frame, frames));
    }
}

const struct source python_source = {.copy = copy};
