/* Registers, stack memory and modules: all that unwinding needs once the process has moved on. */
#pragma once

#include "collectord/base/memory.h"
#include "shm/read/reader.h"

struct stack_copy {
    uint64_t address;
    size_t size;
    char *bytes;
};

#define STACK_COPIES_MAX 5

struct thread_copy {
    pid_t tid; /* as the process sees it */
    char name[16];
    bool faulting;
    bool has_registers;
    bool is_uninterruptible; /* it did not stop, and of its registers only two are known */
    char *waits;             /* as in struct stack_thread, or NULL */
    bool jumped_astray;      /* it faulted on fetching an instruction, so the call left no frame */
    struct registers registers;
    struct stack_copy stacks[STACK_COPIES_MAX]; /* where they overlap, the first counts */
    size_t stack_count;
    uint64_t thread_pointer; /* 0: unknown */
    char *python_frames;
    size_t python_frames_size;
};

struct module {
    struct module_entry image;
    char *path;
    bool is_executable;
    bool is_unrelocated; /* as after its file was truncated */
    char *copy;          /* of a file that was deleted, from memory; or NULL */
    size_t copy_size;
};

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    bool readable;
    bool executable;
    bool is_deleted;
    char *path;
};

struct snapshot {
    struct thread_copy *threads;
    size_t thread_count;
    struct module *modules;
    size_t module_count;
    struct mapping *mappings; /* none unless the process was stopped */
    size_t mapping_count;
    int root_fd;       /* the process's view of the file system, or -1 */
    int executable_fd; /* good even if the file was replaced, or -1 */
    pid_t main_tid;
    int64_t started_ns;
};

void snapshot_init(struct snapshot *snapshot, const struct segment_header *header);
void snapshot_done(struct snapshot *snapshot);

void snapshot_add_evidence(struct snapshot *snapshot, const struct segment_header *header,
                           const struct chunk_view *chunk, const struct evidence *evidence);
/* Takes its path over, and shortens a module that would span another. */
struct module *snapshot_add_module(struct snapshot *snapshot, struct module module);
void snapshot_clear_modules(struct snapshot *snapshot);

#define BUILD_ID_TEXT_SIZE (2 * BUILD_ID_MAX + 1)
/* In hex; empty if it has none, or is NULL. Returns `out`. */
const char *module_build_id(const struct module *module, char out[BUILD_ID_TEXT_SIZE]);

const struct module *snapshot_module_at(const struct snapshot *snapshot, uint64_t address);
const struct mapping *snapshot_mapping_at(const struct snapshot *snapshot, uint64_t address);
/* Executable, and of no ELF file. */
bool snapshot_has_generated_code(const struct snapshot *snapshot, uint64_t address);
/* The stack that the thread was started on, or NULL. */
const struct mapping *snapshot_stack_of(const struct snapshot *snapshot,
                                        const struct thread_copy *thread);
void thread_copy_set_python(struct thread_copy *thread, const char *frames, size_t size);
void thread_copy_done(struct thread_copy *thread);
bool thread_copy_read(const struct thread_copy *thread, uint64_t address, uint64_t *word);
