#include "libclient/adapters/mpi/library.h"

#include "libclient/adapters/lookup.h"

/* An output that is an int fills the low half of a zeroed word, on a little-endian machine. */
#define EACH_QUERY(X)                                               \
    X(Initialized, (int *))                                         \
    X(Comm_test_inter, (word, int *))                               \
    X(Comm_group, (word, word *))                                   \
    X(Comm_remote_group, (word, word *))                            \
    X(Group_size, (word, int *))                                    \
    X(Group_translate_ranks, (word, int, const int *, word, int *)) \
    X(Group_free, (word *))                                         \
    X(Comm_create_keyval, (void *, void *, int *, void *))          \
    X(Comm_set_attr, (word, int, void *))                           \
    X(Type_size_x, (word, int64_t *))

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration */
#define QUERY_FIELD(name, parameters) int(*name) parameters;
#define FIND_QUERY(name, parameters) found &= (pmpi.name = lookup_next("PMPI_" #name)) != NULL;

static struct { EACH_QUERY(QUERY_FIELD) } pmpi;
struct mpi_library library;

static bool find_constants(void) {
    /* Open MPI's are the addresses of its variables, which a program may hold copies of. */
    library = (struct mpi_library){.world = (word)lookup_first("ompi_mpi_comm_world"),
                                   .null_communicator = (word)lookup_first("ompi_mpi_comm_null"),
                                   .null_request = (word)lookup_first("ompi_request_null"),
                                   .null_datatype = (word)lookup_first("ompi_mpi_datatype_null"),
                                   .null_process = -2};
    /* MPI_DUP_FN, in MPICH, Intel MPI, MVAPICH and Cray's, whose interface fixes these values. */
    bool is_mpich = lookup_next("MPIR_Dup_fn");
    /* A translator from one interface to the other leaves it open which the program speaks. */
    if (is_mpich == (library.world != 0))
        return false;
    if (is_mpich)
        library = (struct mpi_library){.has_int_handles = true,
                                       .world = 0x44000000,
                                       .null_communicator = 0x04000000,
                                       .null_request = 0x2c000000,
                                       .null_datatype = 0x0c000000,
                                       .null_process = -1};
    return true;
}

static int has_other_interface(struct dl_phdr_info *object, size_t size, void *unused) {
    static const char *const translators[] = {"libmpi_abi", "libmpitrampoline", "libwi4mpi",
                                              "libmuk"};
    (void)size, (void)unused;
    for (size_t i = 0; i < ARRAY_SIZE(translators); i++)
        if (starts_with(path_base(object->dlpi_name), translators[i]))
            return true;
    return false;
}

bool library_open(void) {
    bool found = find_constants() && !dl_iterate_phdr(has_other_interface, NULL);
    EACH_QUERY(FIND_QUERY)
    return found;
}

bool library_is_initialized(void) {
    int flag = 0;
    return pmpi.Initialized(&flag) == 0 && flag;
}

static int translate(word group, int rank) {
    word everyone = 0;
    int translated = -1;
    pmpi.Comm_group(library.world, &everyone);
    pmpi.Group_translate_ranks(group, 1, &rank, everyone, &translated);
    pmpi.Group_free(&everyone);
    return translated;
}

/* Translating every rank takes quadratic time in some libraries, so the two ends stand for all. */
static void add_group(struct members *members, word group) {
    int size = 0;
    pmpi.Group_size(group, &size);
    uint64_t ends = (uint64_t)translate(group, 0) << 32 | (uint32_t)translate(group, size - 1);
    members->hash += (ends * 31 + (uint64_t)size) * UINT64_C(0x9e3779b97f4a7c15);
    members->size += members->addressable = size;
    pmpi.Group_free(&group);
}

static bool is_inter(word communicator) {
    int flag = 0;
    return pmpi.Comm_test_inter(communicator, &flag) == 0 && flag;
}

struct members library_members(word communicator) {
    struct members members = {.is_inter = is_inter(communicator)};
    word group = 0;
    if (pmpi.Comm_group(communicator, &group) == 0)
        add_group(&members, group);
    if (members.is_inter && pmpi.Comm_remote_group(communicator, &group) == 0)
        add_group(&members, group);
    return members;
}

int library_world_rank(word communicator, int rank) {
    word group = 0;
    if ((is_inter(communicator) ? pmpi.Comm_remote_group : pmpi.Comm_group)(communicator, &group))
        return -1;
    int translated = translate(group, rank);
    pmpi.Group_free(&group);
    return translated;
}

int64_t library_bytes(int64_t count, word datatype) {
    int64_t bytes = 0;
    /* The program's own call must be the one that reports a missing type. */
    if (count <= 0 || !datatype || datatype == library.null_datatype)
        return count == 0 ? 0 : -1;
    /* MPICH's built-in types have their size in their handle. */
    if (library.has_int_handles && datatype >> 26 == 0x4c >> 2)
        return count * (int64_t)(datatype >> 8 & 0xff);
    return pmpi.Type_size_x(datatype, &bytes) == 0 && !__builtin_mul_overflow(bytes, count, &bytes)
               ? bytes
               : -1;
}

static int copy_nothing(word communicator, int key, void *extra, void *value, void *copy,
                        int *is_copied) {
    (void)communicator, (void)key, (void)extra, (void)value, (void)copy;
    *is_copied = 0;
    return 0;
}

static int on_delete(word communicator, int key, void *value, void (*on_freed)(void *value)) {
    (void)communicator, (void)key;
    on_freed(value);
    return 0;
}

/* Callers take turns, and pass the same function. */
void library_watch(word communicator, void (*on_freed)(void *value), void *value) {
    static int key;
    static bool has_key;
    has_key = has_key || pmpi.Comm_create_keyval(copy_nothing, on_delete, &key, on_freed) == 0;
    if (has_key)
        pmpi.Comm_set_attr(communicator, key, value);
}
