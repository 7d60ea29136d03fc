#include "collectord/model/dying_messages.h"

#include <fnmatch.h>

#include "shm/base/util.h"

static const struct {
    enum dying_message kind;
    const char *pattern;
} messages[] = {
    /* gfortran */
    {DYING_BEFORE_EXIT, "Fortran runtime error: *"},
    {DYING_BEFORE_EXIT, "Operating system error: *"},
    {DYING_BEFORE_EXIT, "ERROR STOP*"},
    {DYING_BEFORE_EXIT, "STOP *"},
    /* glibc */
    {DYING_BEFORE_ABORT, "*Assertion `*' failed*"},
    {DYING_BEFORE_ABORT, "\\*\\*\\* * \\*\\*\\*: terminated*"},
    {DYING_BEFORE_ABORT, "Fatal glibc error: *"},
    {DYING_BEFORE_ABORT, "double free or corruption*"},
    {DYING_BEFORE_ABORT, "corrupted *"},
    {DYING_BEFORE_ABORT, "free(): *"},
    {DYING_BEFORE_ABORT, "malloc(): *"},
    {DYING_BEFORE_ABORT, "realloc(): *"},
    {DYING_BEFORE_ABORT, "munmap_chunk(): *"},
    /* Other runtimes */
    {DYING_BEFORE_EXIT, "libgomp: Thread creation failed*"},
    {DYING_BEFORE_ABORT, "pure virtual method called*"},
    {DYING_BEFORE_ABORT, "terminate called without an active exception*"},
    {DYING_PANIC, "thread '*' *panicked at *"},
};

enum dying_message dying_message_of(const char *line) {
    for (size_t i = 0; i < ARRAY_SIZE(messages); i++)
        if (fnmatch(messages[i].pattern, line, 0) == 0)
            return messages[i].kind;
    return DYING_NONE;
}
