/* Makes one incident: copy, release the process, then symbolize and format. */
#pragma once

#include "collectord/base/mapped_segment.h"
#include "collectord/store/writer.h"
#include "collectord/symbols/symbol_cache.h"
#include "collectord/worker/cause.h"

struct capture_request {
    const char *id;
    struct mapped_segment *segment;
    pid_t pid;   /* 0: unknown */
    int root_fd; /* its container's files, or -1 */
    struct cause cause;
    const struct chunk_view *chunk; /* NULL if there is no evidence */
    const struct evidence *evidence;
    const struct death *death; /* NULL while the process lives */
    uint64_t symbolize_timeout_ms;
    const char *environment_list; /* NULL: keep no variable */
    bool is_child_of_rank;
    struct symbol_cache *cache;
    void (*on_copied)(void *context); /* the process is not needed any more; may be NULL */
    void *context;
};

/* Returns 0, -ENOMEM, or -ENODATA if the cause needs records or a living process, in vain. */
int capture_incident(const struct capture_request *request, struct incident_files *files);
