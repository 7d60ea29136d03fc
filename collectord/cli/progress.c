#include "collectord/cli/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "collectord/base/parallel.h"
#include "shm/base/util.h"

/* Less than this is over before anyone could read the line. */
#define STEP 1000

struct progress {
    const char *what;
    size_t count;
    size_t done;
    void (*work)(void *context, size_t index);
    void *context;
};

static void work_and_count(void *context, size_t index) {
    struct progress *progress = context;
    progress->work(progress->context, index);
    size_t done = add_relaxed(&progress->done, 1);
    if (done % STEP == 0)
        fprintf(stderr, "\r%s: %zu of %zu", progress->what, done, progress->count);
}

void progress_for(const char *what, size_t count, void (*work)(void *context, size_t index),
                  void *context) {
    if (count < STEP || !isatty(STDERR_FILENO)) {
        parallel_for(count, work, context);
        return;
    }
    parallel_for(count, work_and_count, &(struct progress){what, count, 0, work, context});
    fprintf(stderr, "\r%*s\r", snprintf(NULL, 0, "%s: %zu of %zu", what, count, count), "");
}
