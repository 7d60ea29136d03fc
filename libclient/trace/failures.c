#include "libclient/trace/failures.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libclient/core/settings.h"
#include "libclient/include/afterlog.h"
#include "libclient/log/log.h"
#include "libclient/trace/chunk.h"

#define FAILURE_FORMAT "%s failed with %d%s%s"
#define FAILURE_COMPONENT "gpu"

static bool has_first;
static bool has_fatal;

static void fill(struct trace_failure *failure, const char *name, int result, const char *meaning) {
    store_relaxed(&failure->ticks, 0);
    failure->result = result;
    failure->tid = (pid_t)syscall(SYS_gettid);
    copy_string(failure->name, sizeof failure->name, name);
    copy_string(failure->meaning, sizeof failure->meaning, meaning);
    /* Pairs with the acquire in failures_note(). */
    store_release(&failure->ticks, clock_ticks(settings.clock));
}

void failures_note(const char *name, int result, const char *meaning) {
    struct trace_chunk *chunk = trace_chunk();
    if (!chunk)
        return;
    struct trace_failure *first = &chunk->first_failure;
    if (!load_relaxed(&has_first) && swap_if(&has_first, false, true))
        fill(first, name, result, meaning);
    else if (meaning && load_acquire(&first->ticks) && !*first->meaning &&
             first->result == result && strncmp(first->name, name, sizeof first->name - 1) == 0)
        copy_string(first->meaning, sizeof first->meaning, meaning);
}

void afterlog_trace_failure(const char *name, int result, const char *meaning, int is_fatal) {
    int saved_errno = errno;
    name = name ? name : "";
    meaning = meaning ? meaning : "";
    const char *separator = *meaning ? ": " : "";
    failures_note(name, result, meaning);
    if (!is_fatal) {
        if (trace_chunk())
            fill(&trace_chunk()->last_failure, name, result, meaning);
        log_to_ring(
            &(struct site){FAILURE_FORMAT, .component = FAILURE_COMPONENT, .level = LEVEL_WARN},
            name, result, separator, meaning);
    } else if (swap_if(&has_fatal, false, true)) {
        struct trace_chunk *chunk = trace_chunk();
        if (chunk)
            fill(&chunk->fatal_failure, name, result, meaning);
        afterlog_log(LEVEL_ERROR, FAILURE_COMPONENT, NULL, 0, NULL, FAILURE_FORMAT, name, result,
                     separator, meaning);
    }
    errno = saved_errno;
}

static bool withdraw(struct trace_failure *failure, const char *name) {
    bool is_of_call = load_acquire(&failure->ticks) &&
                      strncmp(failure->name, name, sizeof failure->name - 1) == 0;
    if (is_of_call)
        store_relaxed(&failure->ticks, 0);
    return is_of_call;
}

void afterlog_trace_retried(const char *name) {
    struct trace_chunk *chunk =
        name && load_relaxed(&has_first) && !load_relaxed(&has_fatal) ? trace_chunk() : NULL;
    if (!chunk)
        return;
    withdraw(&chunk->last_failure, name);
    if (withdraw(&chunk->first_failure, name))
        store_relaxed(&has_first, false);
}

void failures_forget_parent(void) {
    has_first = has_fatal = false;
}
