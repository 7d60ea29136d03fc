/* cxx_host PLUG-IN SCENARIO: a C program that gets its C++ runtime late, and privately. */
#include <dlfcn.h>

int main(int argc, char **argv) {
    void *plugin = argc > 2 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : 0;
    if (!plugin)
        return 99;
    ((void (*)(const char *))dlsym(plugin, "play"))(argv[2]);
    return 0;
}
