/* Loads the Go runtime first, and afterlog on top of it. */
#include <dlfcn.h>
#include <stddef.h>

int main(int argc, char **argv) {
    void *runtime = dlopen("./runtime.so", RTLD_NOW);
    void (*work)(void) = runtime ? (void (*)(void))dlsym(runtime, "Work") : NULL;
    if (!work)
        return 2;
    work();
    if (!dlopen(argv[1], RTLD_NOW))
        return 2;
    work();
    if (argc > 2)
        *(volatile int *)NULL = 1; /* NOLINT(clang-analyzer-core.NullDereference) */
    return 0;
}
