/* Usage: loads_late LIBPYTHON ARGUMENT... It runs Python as a plug-in would. */
#include <dlfcn.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    int (*python)(int, char **) = library ? dlsym(library, "Py_BytesMain") : NULL;
    argv[1] = getenv("PYTHON_EXECUTABLE");
    return python ? python(argc - 1, argv + 1) : EXIT_FAILURE;
}
