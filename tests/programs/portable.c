/* For the tests of the archive, which run it on an old glibc. It is not linked with libafterlog. */
#include "scenario.h"

#include <dlfcn.h>
#include <errno.h>
#include <spawn.h>

static void *work(void *library) {
    void (*decode)(int *) = (void (*)(int *))dlsym(library, "decode");
    for (int i = 0; i < RECORD_COUNT; i++)
        printf("record %d\n", i);
    decode(nowhere); /* line: decode */
    return library;
}

static void crashes_in_plugin(void) {
    void *library = dlopen(argument, RTLD_NOW);
    require(library);
    returned = pthread_join(spawn(work, library), NULL);
}

/* The oldest version of posix_spawn() would hand the file to a shell. */
static void spawns_no_program(void) {
    pid_t child;
    char *arguments[] = {(char *)argument, NULL};
    require(posix_spawn(&child, argument, NULL, NULL, arguments, environ) == ENOEXEC);
    require(posix_spawnp(&child, argument, NULL, NULL, arguments, environ) == ENOEXEC);
}

SCENARIOS(SCENARIO(crashes_in_plugin), SCENARIO(spawns_no_program))
