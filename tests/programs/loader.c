/* Loads the library that is named as the argument. */
#include "scenario.h"

#include <dlfcn.h>

static void *load(const char *symbol, void **library) {
    require((*library = dlopen(argument, RTLD_NOW)));
    return dlsym(*library, symbol);
}

NOINLINE static void crashes_in_library(void) {
    void *library;
    int (*sum)(const int *, int) = (int (*)(const int *, int))load("kernel_sum", &library);
    wait_for_test();
    returned = sum(nowhere, 3); /* line: call */
}

static void unloads(void) {
    void *library;
    ((int (*)(int))load("kernel_log", &library))(42);
    require(dlclose(library) == 0 && !dlopen(argument, RTLD_NOW | RTLD_NOLOAD));
    write_nowhere();
}

SCENARIOS(SCENARIO(crashes_in_library), SCENARIO(unloads))
