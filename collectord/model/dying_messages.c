#include "collectord/model/dying_messages.h"

#include <fnmatch.h>

#include "shm/base/util.h"

static const char *const patterns[] = {
    /* gfortran */
    "Fortran runtime error: *",
    "Operating system error: *",
    "ERROR STOP*",
    "STOP *",
    /* glibc */
    "*Assertion `*' failed*",
    "\\*\\*\\* * \\*\\*\\*: terminated*",
    "Fatal glibc error: *",
    "double free or corruption*",
    "corrupted *",
    "free(): *",
    "malloc(): *",
    "realloc(): *",
    "munmap_chunk(): *",
    /* Other runtimes */
    "libgomp: Thread creation failed*",
    "pure virtual method called*",
    "terminate called without an active exception*",
};

bool is_rust_panic(const char *line) {
    return fnmatch("thread '*' *panicked at *", line, 0) == 0;
}

bool is_dying_message(const char *line) {
    for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
        if (fnmatch(patterns[i], line, 0) == 0)
            return true;
    return is_rust_panic(line);
}
