#include "collectord/worker/worker.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/files.h"
#include "collectord/base/subprocess.h"
#include "collectord/store/folders.h"
#include "collectord/worker/saving.h"

bool packet_send(int channel, const struct packet *packet) {
    return send(channel, packet, sizeof *packet, 0) == sizeof *packet;
}

static void limit_memory(__attribute__((unused)) rlim_t size) {
#if !defined(AFTERLOG_SANITIZE)
    setrlimit(RLIMIT_DATA, &(struct rlimit){size, size});
#endif
    /* When the node runs short, a worker goes before any job does. */
    auto_fclose FILE *score = fopen("/proc/self/oom_score_adj", "we");
    if (score)
        fputs("1000", score);
}

/* The one step that needs root gets its own process, as it may block. Returns 0 if none is needed.
 */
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

/* What an earlier collector noted, if this one knows nothing. */
static struct death death_recall(const struct death *death, const struct segment_header *header) {
    const struct noted_death *noted = &header->noted_death;
    if (death->realtime_ns || noted->realtime_ns <= 0)
        return *death;
    return (struct death){.kind = noted->replaced ? DEATH_IGNORED : DEATH_PLAIN,
                          .never_replaced = noted->never_replaced,
                          .wait_status = noted->wait_status,
                          .oom = noted->oom,
                          .realtime_ns = noted->realtime_ns};
}

static void run(struct worker *worker, struct work *work) {
    limit_memory(work->config->max_worker_memory);
    worker->folder_maker = start_folder_maker(work);
    if ((worker->outcome.error = identity_assume(work->identity)) < 0)
        return;
    subprocess_die_with_parent();

    /* `afterlog recover` and a collector may both have found a dead process. */
    if (work->death)
        mapped_segment_lock(&worker->segment, SEGMENT_LOCK_TRACER, true);
    int result = mapped_segment_map(&worker->segment);
    if (result == -EPROTONOSUPPORT) {
        complain(
            "pid %d uses a newer libafterlog than this collector can read; upgrade the collector",
            work->pid);
        worker->outcome.discard = DISCARD_TOO_NEW;
        return;
    }
    if ((worker->outcome.error = result) < 0)
        return;
    if (work->death) {
        worker->death = death_recall(work->death, &worker->segment.reader.header);
        work->death = &worker->death;
    }
    worker_do_work(worker);
}

_Noreturn void worker_run(const struct work *work) {
    static struct worker worker;
    struct work own = *work;
    worker = (struct worker){.work = &own,
                             .segment = {.fd = work->segment->fd,
                                         .id = work->segment->id,
                                         .size_max = work->config->max_segment_size}};
    run(&worker, &own);
    const struct packet last = {PACKET_OUTCOME, .outcome = worker.outcome};
    _exit(packet_send(work->channel, &last) ? EXIT_SUCCESS : EXIT_FAILURE);
}
