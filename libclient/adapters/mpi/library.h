/*
 * What differs between Open MPI and the libraries with MPICH's binary interface. The adapter is in
 * every process of a run, so it links to no MPI, and finds the one that the process has loaded. A
 * handle is held in a word.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef uintptr_t word;

struct members {
    uint64_t hash; /* the same in each of them */
    int size;
    int addressable; /* by a rank argument */
    bool is_inter;
};

extern __attribute__((visibility("hidden"))) struct mpi_library {
    bool has_int_handles;
    word world;
    word null_communicator;
    word null_request;
    word null_datatype;
    int null_process;
} library;

/* False unless the process has an MPI that we know. The others are for after MPI_Init. */
bool library_open(void);
bool library_is_initialized(void);

/* Without what a caller left in the rest of the word. */
static inline word library_handle(word argument) {
    return library.has_int_handles ? (uint32_t)argument : argument;
}

static inline word library_handle_at(word array, int index) {
    return library.has_int_handles ? ((const uint32_t *)array)[index]
                                   : ((const word *)array)[index];
}

struct members library_members(word communicator);
/* Negative if it is not in MPI_COMM_WORLD. */
int library_world_rank(word communicator, int rank);
/* Negative if it is not known. */
int64_t library_bytes(int64_t count, word datatype);

/* Calls on_freed(value) when the communicator is freed, since its handle may then be used again. */
void library_watch(word communicator, void (*on_freed)(void *value), void *value);
