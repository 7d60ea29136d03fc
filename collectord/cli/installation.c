#include "collectord/cli/installation.h"

#include <libgen.h>

#include "collectord/base/memory.h"

char *installed_path(const char *name) {
    auto_free char *self = realpath("/proc/self/exe", NULL);
    return concat(self ? dirname(dirname(self)) : "", "/libexec/afterlog/", name, NULL);
}
