#include "libclient/crash/mpi_state.h"

#include "libclient/adapters/lookup.h"
#include "libclient/core/imports.h"
#include "libclient/core/segment_writer.h"
#include "shm/job/launch.h"

typedef int mpi_query(int *flag);

static bool is_past_destructors;

/* A child of fork has a copy of its parent's state, but is no part of MPI. */
static struct segment_header *header_of_rank(void) {
    struct segment_header *header = segment_header();
    return header && may_have_peers(&header->launch, header->rank) &&
                   !(load_relaxed(&header->flags) & SEGMENT_FLAG_FORKED)
               ? header
               : NULL;
}

/* Whoever joins MPI is the rank, also behind a script. */
static void note_joined(struct segment_header *header) {
    __atomic_fetch_or(&header->flags, SEGMENT_FLAG_JOINED_MPI, __ATOMIC_RELAXED);
    __atomic_fetch_and(&header->flags, ~SEGMENT_FLAG_HELPER, __ATOMIC_RELAXED);
}

static int is_runtime_with(struct dl_phdr_info *object, size_t size, void *address) {
    static const char *const runtimes[] = {"libmpi", "libopen-pal", "libpmix", "libucs.",
                                           "libfabric"};
    (void)size;
    bool is_runtime = false;
    for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
        is_runtime |= starts_with(path_base(object->dlpi_name), runtimes[i]);
    for (size_t i = 0; is_runtime && i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            (uintptr_t)address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return true;
    }
    return false;
}

void mpi_state_notice_thread(const void *function) {
    struct segment_header *header = header_of_rank();
    /* NCCL uses some of the same libraries. */
    if (header &&
        !(load_relaxed(&header->flags) & (SEGMENT_FLAG_JOINED_MPI | SEGMENT_FLAG_JOINED_TORCH)) &&
        dl_iterate_phdr(is_runtime_with, (void *)function) && imports_include("libmpi"))
        note_joined(header);
}

/* A client that is linked statically or loaded late has its exit handler run before this. */
__attribute__((destructor)) void mpi_state_skip_destructors(void) {
    store_relaxed(&is_past_destructors, true);
}

/* MPI allows these two at any time. Stub libraries lack the PMPI_ names. */
static bool library_says(const char *name) {
    mpi_query *query = lookup_first(name);
    int flag = 0;
    return query && query(&flag) == 0 && flag;
}

/* An Open MPI that has this variable answers under a lock, which MPI_Init holds if it exits. */
static bool is_safe_to_ask(void) {
    return !lookup_first("ompi_mpi_initialized");
}

bool mpi_state_note_exit(void) {
    struct segment_header *header = header_of_rank();
    if (!header)
        return false;
    if (!load_relaxed(&is_past_destructors) || !is_safe_to_ask() ||
        !library_says("PMPI_Initialized")) {
        __atomic_fetch_and(&header->flags, ~SEGMENT_FLAG_JOINED_MPI, __ATOMIC_RELAXED);
        return false;
    }
    note_joined(header);
    if (library_says("PMPI_Finalized"))
        __atomic_fetch_or(&header->flags, SEGMENT_FLAG_LEFT, __ATOMIC_RELAXED);
    return !(load_relaxed(&header->flags) & SEGMENT_FLAG_LEFT);
}
