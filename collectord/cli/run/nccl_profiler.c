#include "collectord/cli/run/nccl_profiler.h"

#include <fcntl.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/cli/installation.h"

#define VARIABLE "NCCL_PROFILER_PLUGIN"
#define PATH_LENGTH_MAX 254

/* NCCL takes variables from such files too, and the environment would override them. */
static bool file_sets_variable(const char *path) {
    auto_fclose FILE *file = path ? fdopen(open_regular(AT_FDCWD, path, O_RDONLY), "r") : NULL;
    auto_free char *line = NULL;
    for (size_t size = 0; file && getline(&line, &size, file) > 0;)
        if (starts_with(line, VARIABLE "="))
            return true;
    return false;
}

void nccl_profiler_offer(void) {
    const char *home = getenv("HOME") ?: "";
    auto_free char *nccl_file = concat(home, "/.nccl.conf", NULL);
    auto_free char *rccl_file = concat(home, "/.rccl.conf", NULL);
    const char *const files[] = {getenv("NCCL_CONF_FILE"), nccl_file, rccl_file, "/etc/nccl.conf",
                                 "/etc/rccl.conf"};
    for (size_t i = 0; i < ARRAY_SIZE(files); i++)
        if (file_sets_variable(files[i]))
            return;
    auto_free char *link = installed_path("libafterlog-nccl.so");
    auto_free char *path = realpath(link, NULL);
    if (path && strlen(path) <= PATH_LENGTH_MAX)
        setenv(VARIABLE, path, false);
}
