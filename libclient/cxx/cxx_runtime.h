/*
 * Reads the exception that a C++ runtime holds for this thread, by the layouts of the Itanium C++
 * ABI. It uses no symbol, so the runtime may be loaded by dlopen(), linked statically or stripped.
 * These calls may fault or block.
 */
#pragma once

#include <stdbool.h>

struct cxx_exception {
    const char *object;
    const struct cxx_type *type;
};

/* The innermost one that is in a catch block, or that has led to std::terminate(). */
bool cxx_find_exception(struct cxx_exception *out);

/* Mangled. */
const char *cxx_type_name(const struct cxx_type *type);

/* Calls what() of a std::exception. For a thrown string it gives the string, and else NULL. */
const char *cxx_what(const struct cxx_exception *exception);
