/* Makes one incident: copy, release the process, then symbolize and format. */
#pragma once

#include "collectord/base/mapped_segment.h"
#include "collectord/store/draft.h"
#include "collectord/worker/cause.h"
#include "collectord/worker/worker.h"

struct capture_request {
    const char *id;
    struct cause cause;
    bool is_ending;                 /* the incident is the end of the process */
    const struct chunk_view *chunk; /* NULL if there is no evidence */
    const struct evidence *evidence;
    struct mapped_segment *segment;
};

/*
 * Returns 0, -ENOMEM, or -ENODATA if the cause needs records or a living process, in vain. Either
 * way the caller frees the draft and *stacks, which may have only the first thread.
 */
int capture_incident(struct work *work, const struct capture_request *request, struct draft *draft,
                     struct stacks **stacks);

static inline const struct stack_thread *first_thread_of(const struct stacks *stacks) {
    return stacks && stacks->thread_count ? &stacks->threads[0] : NULL;
}
