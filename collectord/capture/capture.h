/* Makes one incident: copy, release the process, then symbolize and format. */
#pragma once

#include "collectord/capture/cause.h"
#include "collectord/capture/mapped_segment.h"
#include "collectord/store/writer.h"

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
};

/* Returns 0, -ENOMEM, or -ENODATA if the cause needs records and there are none. */
int capture_incident(const struct capture_request *request, struct incident_files *files);
