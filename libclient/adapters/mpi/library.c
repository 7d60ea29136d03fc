#include "libclient/adapters/mpi/library.h"

#include <mpi.h>

#include "libclient/adapters/lookup.h"

/* clang-format off */
#define EACH_QUERY(X) \
    X(Initialized) X(Comm_test_inter) X(Comm_group) X(Comm_remote_group) X(Group_size) \
    X(Group_translate_ranks) X(Group_free) X(Comm_create_keyval) X(Comm_set_attr)
/* clang-format on */

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration */
#define QUERY_FIELD(name) __typeof__(PMPI_##name) *name;
#define FIND_QUERY(name) found &= (pmpi.name = lookup_next("PMPI_" #name)) != NULL;

static struct { EACH_QUERY(QUERY_FIELD) } pmpi;
static MPI_Comm world;
static MPI_Comm null_communicator;

/* Open MPI's constants are the addresses of its variables, which a program may hold copies of. */
static bool find_constants(void) {
#if defined(OPEN_MPI)
    world = lookup_first("ompi_mpi_comm_world");
    null_communicator = lookup_first("ompi_mpi_comm_null");
    return world;
#elif defined(MPICH)
    world = MPI_COMM_WORLD;
    null_communicator = MPI_COMM_NULL;
    /* MPI_DUP_FN, in the libraries that share MPICH's binary interface. */
    return lookup_next("MPIR_Dup_fn");
#else
#error "the adapter knows Open MPI, and MPICH and its derivatives"
#endif
}

bool library_open(void) {
    bool found = find_constants();
    EACH_QUERY(FIND_QUERY)
    return found;
}

bool library_is_initialized(void) {
    int flag = 0;
    return pmpi.Initialized(&flag) == MPI_SUCCESS && flag;
}

uintptr_t library_world(void) {
    return (uintptr_t)world;
}

uintptr_t library_handle(uintptr_t argument) {
    return (MPI_Comm)argument == null_communicator ? 0 : (uintptr_t)(MPI_Comm)argument;
}

uintptr_t library_handle_at(uintptr_t pointer) {
    return library_handle((uintptr_t) * (MPI_Comm *)pointer);
}

static int translate(MPI_Group group, int rank) {
    MPI_Group everyone;
    int translated = -1;
    pmpi.Comm_group(world, &everyone);
    pmpi.Group_translate_ranks(group, 1, &rank, everyone, &translated);
    pmpi.Group_free(&everyone);
    return translated;
}

/* Translating every rank takes quadratic time in some libraries, so the two ends stand for all. */
static void add_group(struct members *members, MPI_Group group) {
    int size = 0;
    pmpi.Group_size(group, &size);
    uint64_t ends = (uint64_t)translate(group, 0) << 32 | (uint32_t)translate(group, size - 1);
    members->hash += (ends * 31 + (uint64_t)size) * UINT64_C(0x9e3779b97f4a7c15);
    members->size += members->addressable = size;
    pmpi.Group_free(&group);
}

static bool is_inter(MPI_Comm communicator) {
    int flag = 0;
    return pmpi.Comm_test_inter(communicator, &flag) == MPI_SUCCESS && flag;
}

struct members library_members(uintptr_t communicator) {
    struct members members = {.is_inter = is_inter((MPI_Comm)communicator)};
    MPI_Group group;
    if (pmpi.Comm_group((MPI_Comm)communicator, &group) == MPI_SUCCESS)
        add_group(&members, group);
    if (members.is_inter && pmpi.Comm_remote_group((MPI_Comm)communicator, &group) == MPI_SUCCESS)
        add_group(&members, group);
    return members;
}

int library_world_rank(uintptr_t communicator, int rank) {
    MPI_Group group;
    if ((is_inter((MPI_Comm)communicator) ? pmpi.Comm_remote_group : pmpi.Comm_group)(
            (MPI_Comm)communicator, &group) != MPI_SUCCESS)
        return -1;
    int translated = translate(group, rank);
    pmpi.Group_free(&group);
    return translated;
}

static int copy_nothing(MPI_Comm communicator, int key, void *extra, void *value, void *copy,
                        int *is_copied) {
    (void)communicator, (void)key, (void)extra, (void)value, (void)copy;
    *is_copied = 0;
    return MPI_SUCCESS;
}

static int clear_handle(MPI_Comm communicator, int key, void *handle, void *extra) {
    (void)communicator, (void)key, (void)extra;
    store_relaxed((uintptr_t *)handle, 0);
    return MPI_SUCCESS;
}

/* Callers take turns. */
void library_clear_when_freed(uintptr_t *handle) {
    static int key = MPI_KEYVAL_INVALID;
    if (key != MPI_KEYVAL_INVALID ||
        pmpi.Comm_create_keyval(copy_nothing, clear_handle, &key, NULL) == MPI_SUCCESS)
        pmpi.Comm_set_attr((MPI_Comm)*handle, key, handle);
}
