#include "collectord/symbols/snapshot.h"

#include <signal.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "shm/base/text.h"
#include "shm/python/python_frames.h"

void snapshot_init(struct snapshot *snapshot, const struct segment_header *header) {
    *snapshot = (struct snapshot){.root_fd = -1,
                                  .executable_fd = -1,
                                  .main_tid = header->pid,
                                  .started_ns = header->started.realtime_ns};
}

void snapshot_clear_modules(struct snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->module_count; i++) {
        free(snapshot->modules[i].path);
        free(snapshot->modules[i].copy);
    }
    free(snapshot->modules);
    snapshot->modules = NULL;
    snapshot->module_count = 0;
}

void snapshot_done(struct snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->thread_count; i++)
        thread_copy_done(&snapshot->threads[i]);
    free(snapshot->threads);
    snapshot_clear_modules(snapshot);
    for (size_t i = 0; i < snapshot->mapping_count; i++)
        free(snapshot->mappings[i].path);
    free(snapshot->mappings);
    close_fd(&snapshot->root_fd);
    close_fd(&snapshot->executable_fd);
}

static void end_before(struct module_entry *outer, const struct module_entry *inner) {
    if (inner->start > outer->start && inner->start < outer->end)
        outer->end = inner->start;
}

struct module *snapshot_add_module(struct snapshot *snapshot, struct module module) {
    /* The kernel may map libraries into the 2 MiB between an older loader's code and its data. */
    for (size_t i = 0; i < snapshot->module_count; i++) {
        end_before(&snapshot->modules[i].image, &module.image);
        end_before(&module.image, &snapshot->modules[i].image);
    }
    struct module *added = array_push(snapshot->modules, snapshot->module_count);
    *added = module;
    return added;
}

static char *whole_path(const struct segment_header *header, const char *path) {
    if (!*path)
        return xstrdup(header->executable);
    /* A bare name is the vDSO's. */
    return *path == '/' || !strchr(path, '/') ? xstrdup(path)
                                              : concat(header->directory, "/", path, NULL);
}

static void add_modules(struct snapshot *snapshot, const struct segment_header *header,
                        const char *shared, size_t size) {
    auto_free char *entries = xmemdup(shared, size, size + 1);
    struct module_entry image;
    for (size_t at = 0; at + sizeof image < size; at += image.size) {
        memcpy(&image, entries + at, sizeof image);
        if (image.size <= sizeof image || image.build_id_size > BUILD_ID_MAX ||
            image.start >= image.end)
            return;
        const char *path = entries + at + sizeof image;
        snapshot_add_module(snapshot, (struct module){.image = image,
                                                      .path = whole_path(header, path),
                                                      .is_executable = !*path});
    }
}

void snapshot_add_evidence(struct snapshot *snapshot, const struct segment_header *header,
                           const struct chunk_view *chunk, const struct evidence *evidence) {
    struct thread_copy *thread = array_push(snapshot->threads, snapshot->thread_count);
    thread->tid = evidence->tid;
    thread->faulting = thread->has_registers = true;
    thread->registers = evidence->registers;
    thread->jumped_astray = evidence->signal == SIGSEGV && evidence->signal_code > 0 &&
                            evidence->fault_address == evidence->registers.pc;
    copy_string(thread->name, sizeof thread->name, evidence->thread_name);
    for (size_t i = 0; i < ARRAY_SIZE(evidence->stacks); i++) {
        size_t size = evidence->stacks[i].size;
        if (size)
            thread->stacks[thread->stack_count++] =
                (struct stack_copy){evidence->stack_addresses[i], size,
                                    xmemdup(chunk->data + evidence->stacks[i].offset, size, size)};
    }
    thread_copy_set_python(thread, chunk->data + evidence->python_frames.offset,
                           min_size(evidence->python_frames.size, PYTHON_FRAMES_SIZE_MAX));
    add_modules(snapshot, header, chunk->data + evidence->modules.offset, evidence->modules.size);
}

const char *module_build_id(const struct module *module, char out[BUILD_ID_TEXT_SIZE]) {
    struct text hex = text_over(out, BUILD_ID_TEXT_SIZE);
    for (size_t i = 0; module && i < module->image.build_id_size; i++)
        text_append_number(&hex, module->image.build_id[i], 16, 2);
    return out;
}

const struct module *snapshot_module_at(const struct snapshot *snapshot, uint64_t address) {
    for (size_t i = 0; i < snapshot->module_count; i++)
        if (address >= snapshot->modules[i].image.start && address < snapshot->modules[i].image.end)
            return &snapshot->modules[i];
    return NULL;
}

const struct mapping *snapshot_mapping_at(const struct snapshot *snapshot, uint64_t address) {
    for (size_t i = 0; i < snapshot->mapping_count; i++)
        if (address >= snapshot->mappings[i].start && address < snapshot->mappings[i].end)
            return &snapshot->mappings[i];
    return NULL;
}

bool snapshot_has_generated_code(const struct snapshot *snapshot, uint64_t address) {
    const struct mapping *mapping = snapshot_mapping_at(snapshot, address);
    return mapping && mapping->executable && (*mapping->path != '/' || mapping->is_deleted) &&
           !snapshot_module_at(snapshot, address);
}

const struct mapping *snapshot_stack_of(const struct snapshot *snapshot,
                                        const struct thread_copy *thread) {
    /* glibc keeps a thread's own data at the top of its stack. */
    if (thread->tid != snapshot->main_tid)
        return snapshot_mapping_at(snapshot, thread->thread_pointer);
    for (size_t i = snapshot->mapping_count; i-- > 0;)
        if (strcmp(snapshot->mappings[i].path, "[stack]") == 0)
            return &snapshot->mappings[i];
    return NULL;
}

void thread_copy_set_python(struct thread_copy *thread, const char *frames, size_t size) {
    thread->python_frames = size ? xmemdup(frames, size, size) : NULL;
    thread->python_frames_size = size;
}

void thread_copy_done(struct thread_copy *thread) {
    for (size_t i = 0; i < thread->stack_count; i++)
        free(thread->stacks[i].bytes);
    free(thread->python_frames);
    free(thread->waits);
}

bool thread_copy_read(const struct thread_copy *thread, uint64_t address, uint64_t *word) {
    for (size_t i = 0; i < thread->stack_count; i++) {
        const struct stack_copy *stack = &thread->stacks[i];
        if (stack->size >= sizeof *word && address - stack->address <= stack->size - sizeof *word) {
            memcpy(word, stack->bytes + (address - stack->address), sizeof *word);
            return true;
        }
    }
    return false;
}
