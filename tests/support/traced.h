/* Reads what a GPU adapter has recorded, from the newest incident in the folder `store`. */
#pragma once

#include <unistd.h>

#include "tests/support/rig.h"

static inline bool has_adapter(const char *name) {
    return access(format("%s/libexec/afterlog/libafterlog-%s.so", getenv("BUILD"), name), F_OK) ==
           0;
}

/* The names of the launches that no synchronization has covered, each followed by `ending`. */
static inline const char *launch_names(const json_t *incident, const char *ending) {
    const char *names = "";
    size_t index;
    const json_t *launch;
    json_array_foreach (json_object_get(json_object_get(incident, "gpu"), "launches"), index,
                        launch)
        names = format("%s%s%s", names, member_text(launch, "name"), ending);
    return names;
}

static inline const char *open_launches(const char *id) {
    return launch_names(
        json_array_get(json_lines(shell("afterlog show --dir store --json %s", id)), 0), ";");
}

/* A line for each: type, name, count, microseconds on the GPU, bytes, failures. */
static inline const char *totals(void) {
    return shell("afterlog trace --dir store --csv --no-header | cut -d, -f1-4,9,11 | sort");
}
