#include "collectord/worker/worker.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "collectord/base/diagnostics.h"
#include "collectord/worker/forks.h"
#include "collectord/worker/saving.h"

bool packet_send(int channel, const struct packet *packet) {
    return send(channel, packet, sizeof *packet, 0) == sizeof *packet;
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
    /* Failing at this says nothing about the store, so it is no error. */
    if (work->dump && work->dump->fork_pid && forks_stand_in(worker) < 0)
        return;
    if (work->death) {
        worker->death = death_recall(work->death, &worker->segment.reader.header);
        work->death = &worker->death;
    }
    worker_do_work(worker);
}

_Noreturn void worker_exit(const struct work *work, const struct outcome *outcome) {
    const struct packet last = {PACKET_OUTCOME, .outcome = *outcome};
    _exit(packet_send(work->channel, &last) ? EXIT_SUCCESS : EXIT_FAILURE);
}

_Noreturn void worker_run(struct work *work, pid_t folder_maker) {
    static struct worker worker;
    worker = (struct worker){.work = work,
                             .folder_maker = folder_maker,
                             .segment = {.fd = work->segment->fd,
                                         .id = work->segment->id,
                                         .size_max = work->config->max_segment_size}};
    run(&worker, work);
    worker_exit(work, &worker.outcome);
}
