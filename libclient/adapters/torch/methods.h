/*
 * The virtual methods of a c10d backend that are recorded. Each is found by its mangled name, which
 * holds its parameters' types, so one that a later PyTorch changes is left alone.
 */
#pragma once

#include "shm/format/collectives.h"

#define NO (-1)

/* What holds the tensors whose size is recorded. */
enum holder {
    HOLDER_NONE,
    HOLDER_TENSOR,
    HOLDER_LIST,
    HOLDER_LIST_OF_LISTS,
};

/* Positions count from the first argument after `this`. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order that the rows read */
struct method {
    const char *name; /* as in torch.distributed */
    const char *mangled_name;
    const char *mangled_parameters;
    enum call_kind kind;
    enum holder holder;
    int tensors;
    bool has_equal_sizes;
    int peer; /* of a collective: of options that start with the root */
    int tag;
    bool is_required; /* a backend without it is not one that we know */
};

#define TENSORS "RSt6vectorIN2at6TensorESaIS3_EE"
#define TWO_TENSORS "RN2at6TensorES3_"
#define TWO_LISTS TENSORS "S6_"
#define LISTS_AND_LIST "RSt6vectorIS1_IN2at6TensorESaIS3_EESaIS5_EERS5_"
#define LIST_AND_LISTS TENSORS "RS1_IS5_SaIS5_EE"
#define SPLITS "RSt6vectorIlSaIlEES7_"
#define OPTIONS(name) "RKNS_" name "OptionsE"

#define COLLECTIVE(name, mangled, parameters, holder, tensors, root, is_required) \
    { name, mangled, parameters, CALL_COLLECTIVE, holder, tensors, true, root, NO, is_required }
#define ALL_TO_ALL(mangled, parameters, holder)                                              \
    {                                                                                        \
        "all_to_all", mangled, parameters OPTIONS("15AllToAll"), CALL_COLLECTIVE, holder, 1, \
            false, NO, NO, false                                                             \
    }
/* PyTorch 2.14 renamed the methods that take one tensor. */
#define ALL_GATHER(mangled, parameters, holder) \
    COLLECTIVE("all_gather", mangled, parameters OPTIONS("16Allgather"), holder, 0, NO, false)
#define REDUCE_SCATTER(mangled, parameters, holder)                                             \
    COLLECTIVE("reduce_scatter", mangled, parameters OPTIONS("20ReduceScatter"), holder, 1, NO, \
               false)

/* clang-format off */
static const struct method methods[] = {
    COLLECTIVE("broadcast", "9broadcast", TENSORS OPTIONS("16Broadcast"), HOLDER_LIST, 0, 1, true),
    COLLECTIVE("all_reduce", "9allreduce", TENSORS OPTIONS("16Allreduce"), HOLDER_LIST, 0, NO, true),
    COLLECTIVE("all_reduce", "16allreduce_sparse", TENSORS OPTIONS("16Allreduce"), HOLDER_LIST, 0, NO, false),
    COLLECTIVE("all_reduce", "19allreduce_coalesced", TENSORS OPTIONS("25AllreduceCoalesced"), HOLDER_LIST, 0, NO, false),
    COLLECTIVE("reduce", "6reduce", TENSORS OPTIONS("13Reduce"), HOLDER_LIST, 0, NO, true),
    COLLECTIVE("gather", "6gather", LISTS_AND_LIST OPTIONS("13Gather"), HOLDER_LIST, 1, 2, false),
    COLLECTIVE("gather", "13gather_single", TWO_TENSORS OPTIONS("13Gather"), HOLDER_TENSOR, 1, 2, false),
    COLLECTIVE("scatter", "7scatter", LIST_AND_LISTS OPTIONS("14Scatter"), HOLDER_LIST, 0, 2, false),
    COLLECTIVE("barrier", "7barrier", OPTIONS("14Barrier"), HOLDER_NONE, NO, NO, true),
    COLLECTIVE("monitored_barrier", "16monitoredBarrier", OPTIONS("14Barrier") "b", HOLDER_NONE, NO, NO, false),
    ALL_GATHER("9allgather", LISTS_AND_LIST, HOLDER_LIST_OF_LISTS),
    ALL_GATHER("19allgather_coalesced", LISTS_AND_LIST, HOLDER_LIST_OF_LISTS),
    ALL_GATHER("15_allgather_base", TWO_TENSORS, HOLDER_TENSOR),
    ALL_GATHER("17all_gather_single", TWO_TENSORS, HOLDER_TENSOR),
    ALL_GATHER("31allgather_into_tensor_coalesced", TWO_LISTS, HOLDER_LIST),
    ALL_GATHER("27all_gather_single_coalesced", TWO_LISTS, HOLDER_LIST),
    REDUCE_SCATTER("14reduce_scatter", LIST_AND_LISTS, HOLDER_LIST_OF_LISTS),
    REDUCE_SCATTER("20_reduce_scatter_base", TWO_TENSORS, HOLDER_TENSOR),
    REDUCE_SCATTER("21reduce_scatter_single", TWO_TENSORS, HOLDER_TENSOR),
    REDUCE_SCATTER("31reduce_scatter_tensor_coalesced", TWO_LISTS, HOLDER_LIST),
    REDUCE_SCATTER("31reduce_scatter_single_coalesced", TWO_LISTS, HOLDER_LIST),
    ALL_TO_ALL("8alltoall", TWO_LISTS, HOLDER_LIST),
    ALL_TO_ALL("13alltoall_base", TWO_TENSORS SPLITS, HOLDER_TENSOR),
    ALL_TO_ALL("17all_to_all_single", TWO_TENSORS SPLITS, HOLDER_TENSOR),
    {"send", "4send", TENSORS "ii", CALL_SENDS, HOLDER_LIST, 0, false, 1, 2, true},
    {"recv", "4recv", TENSORS "ii", CALL_RECEIVES, HOLDER_LIST, 0, false, 1, 2, true},
    {"recv", "13recvAnysource", TENSORS "i", CALL_RECEIVES, HOLDER_LIST, 0, false, NO, 1, false},
};
/* clang-format on */

#define METHOD_COUNT 27
/* The one that returns nothing, and so has no hidden argument for its result. */
#define METHOD_MONITORED_BARRIER 9

_Static_assert(sizeof methods == METHOD_COUNT * sizeof *methods, "a wrapper for each");
