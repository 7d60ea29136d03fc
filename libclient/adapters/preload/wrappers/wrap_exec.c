/* The ways to start another program, in this process or a new one. */
#include "libclient/adapters/preload/inheritance.h"
#include "libclient/adapters/preload/next.h"
#include "libclient/adapters/preload/preload.h"
#include "libclient/core/process.h"
#include "libclient/crash/ending.h"

int wrap_execve(const char *path, char *const *arguments, char *const *environment) WRAPPER(execve);
int wrap_execvpe(const char *name, char *const *arguments, char *const *environment)
    WRAPPER(execvpe);
int wrap_execv(const char *path, char *const *arguments) WRAPPER(execv);
int wrap_execvp(const char *name, char *const *arguments) WRAPPER(execvp);
__typeof__(posix_spawn) wrap_spawn WRAPPER(posix_spawn);
__typeof__(posix_spawn) wrap_spawnp WRAPPER(posix_spawnp);

static int replace_by(__typeof__(execve) *function, const char *name, char *const *arguments,
                      char *const *environment) {
    /* Not in a child of vfork, which shares our memory. */
    if (preload_is_on && process_is_known()) {
        ending_yield_to_failure();
        ending_remove_name();
    }
    size_t words = inheritance_room(environment);
    char *room[words];
    return function(name, arguments, inheritance_amend(environment, room, words));
}

int wrap_execve(const char *path, char *const *arguments, char *const *environment) {
    return replace_by(NEXT(execve), path, arguments, environment);
}

int wrap_execvpe(const char *name, char *const *arguments, char *const *environment) {
    return replace_by(NEXT(execvpe), name, arguments, environment);
}

int wrap_execv(const char *path, char *const *arguments) {
    return wrap_execve(path, arguments, environ);
}

int wrap_execvp(const char *name, char *const *arguments) {
    return wrap_execvpe(name, arguments, environ);
}

#define DEFINE_SPAWN(wrapper, function)                                                  \
    int wrapper(pid_t *pid, const char *name, const posix_spawn_file_actions_t *actions, \
                const posix_spawnattr_t *attributes, char *const *arguments,             \
                char *const *environment) {                                              \
        size_t words = inheritance_room(environment);                                    \
        char *room[words];                                                               \
        return NEXT(function)(pid, name, actions, attributes, arguments,                 \
                              inheritance_amend(environment, room, words));              \
    }
DEFINE_SPAWN(wrap_spawn, posix_spawn)
DEFINE_SPAWN(wrap_spawnp, posix_spawnp)
