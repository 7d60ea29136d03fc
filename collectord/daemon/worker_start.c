#include "collectord/daemon/worker_start.h"

#include <sys/resource.h>

#include "collectord/base/files.h"
#include "collectord/base/subprocess.h"
#include "collectord/store/folders.h"

static void limit_memory(__attribute__((unused)) rlim_t size) {
#if !defined(AFTERLOG_SANITIZE)
    setrlimit(RLIMIT_DATA, &(struct rlimit){size, size});
#endif
    /* When the node runs short, a worker goes before any job does. */
    auto_fclose FILE *score = fopen("/proc/self/oom_score_adj", "we");
    if (score)
        fputs("1000", score);
}

/* Making the user's folder may block, so it gets its own process. Returns 0 if none is needed. */
static pid_t start_folder_maker(struct work *work) {
    if (!work->may_store || work->identity->uid == geteuid())
        return 0;
    pid_t maker = fork();
    if (maker != 0)
        return maker;
    close(work->segment->fd);
    close(work->channel);
    close(work->spool_fd);
    symbol_cache_done(&work->cache);
    store_make_user_folder(work->config->dir, work->identity->uid, work->identity->gid);
    _exit(EXIT_SUCCESS);
}

_Noreturn void worker_start(struct work *work) {
    limit_memory(work->config->max_worker_memory);
    pid_t folder_maker = start_folder_maker(work);
    int error = identity_assume(work->identity);
    if (error < 0)
        worker_exit(work, &(struct outcome){.error = error});
    subprocess_die_with_parent();
    worker_run(work, folder_maker);
}
