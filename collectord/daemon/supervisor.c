#include "collectord/daemon/supervisor.h"

#include <errno.h>
#include <sys/socket.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/files.h"
#include "collectord/daemon/accounts.h"
#include "collectord/daemon/outputs/hook.h"
#include "collectord/daemon/worker_start.h"
#include "collectord/retention/scheduler.h"

static enum limit promise(struct supervisor *supervisor) {
    struct retention_scheduler *retention = supervisor->collector->retention;
    enum limit obstacle = retention_promise(retention, supervisor->user->uid, &supervisor->info);
    supervisor->is_promised = !obstacle;
    return obstacle;
}

static void settle_promise(struct supervisor *supervisor, bool stored) {
    if (supervisor->is_promised)
        retention_settle(supervisor->collector->retention, supervisor->user->uid, &supervisor->info,
                         stored);
    supervisor->is_promised = false;
}

static void answer(struct supervisor *supervisor, enum limit obstacle) {
    bool is_trial = !*supervisor->info.id;
    if (is_trial)
        settle_promise(supervisor, false);
    /* A full disk may be what the job died of, so the incident waits for room as on any failure. */
    bool waits = obstacle == LIMIT_FREE &&
                 supervisor->collector->config->when_full == WHEN_FULL_DELETE_OLDEST;
    if (waits && supervisor->user->store_error != -ENOSPC)
        complain(
            "uid %u: an incident would leave less than keep_free, even with all others deleted",
            supervisor->user->uid);
    else if (obstacle && !waits && !is_trial)
        account_refuse_room(supervisor->collector, supervisor->user, supervisor->info.id, obstacle);
    int result = waits ? -ENOSPC : obstacle && !is_trial ? ROOM_REFUSED : 0;
    send(supervisor->channel, &result, sizeof result, MSG_DONTWAIT | MSG_NOSIGNAL);
    supervisor->awaited_round = 0;
}

static void on_request(struct supervisor *supervisor, const struct room_request *request) {
    const struct collector *collector = supervisor->collector;
    settle_promise(supervisor, false);
    supervisor->info = request->info;
    supervisor->info.id[INCIDENT_ID_SIZE - 1] = '\0';
    if (!incident_id_is_valid(supervisor->info.id))
        supervisor->info = (struct incident_info){0};
    supervisor->info.size = min_size(request->info.size, INCIDENT_SIZE_MAX);
    /* Most room is given at once and made afterwards. A refusal needs a fresh survey. */
    bool is_likely = collector->config->when_full == WHEN_FULL_DELETE_OLDEST &&
                     request->free_bytes >= collector->config->keep_free + supervisor->info.size;
    if ((is_likely || !collector->retention) && !promise(supervisor))
        answer(supervisor, LIMIT_NONE);
    else
        supervisor->awaited_round = retention_ask_for_round(collector->retention);
}

void supervisor_advance(struct supervisor *supervisor) {
    if (supervisor->awaited_round &&
        retention_has_planned(supervisor->collector->retention, supervisor->awaited_round))
        answer(supervisor, promise(supervisor));
}

/* False once no more can come. */
static bool receive(struct supervisor *supervisor) {
    struct packet packet;
    if (recv(supervisor->channel, &packet, sizeof packet, MSG_DONTWAIT) != sizeof packet)
        return false;
    switch (packet.type) {
    case PACKET_COPIED:
        supervisor->has_copied = true;
        return true;
    case PACKET_FORKS:
        supervisor->on_forks(supervisor->context, packet.forks);
        return true;
    case PACKET_ROOM_REQUEST:
        on_request(supervisor, &packet.request);
        return true;
    case PACKET_OUTCOME:
        supervisor->outcome = packet.outcome;
        return false;
    default:
        return false;
    }
}

static int on_readable(sd_event_source *source, int fd, uint32_t events, void *supervisor) {
    (void)fd;
    (void)events;
    return receive(supervisor) ? 0 : sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

static void announce(struct supervisor *supervisor) {
    struct collector *collector = supervisor->collector;
    struct notice *notice = &supervisor->outcome.notice;
    notice_clean(notice);
    copy_string(notice->fields[NOTICE_ID], INCIDENT_ID_SIZE, supervisor->info.id);
    int reason = reason_parse(notice->fields[NOTICE_REASON]);
    collector->counters.saved[reason < 0 ? REASON_UNKNOWN : reason]++;
    if (!collector->is_quiet)
        notice_log(notice, supervisor->user->uid, collector->config->dir);
    hook_queue(collector, supervisor->user, notice);
}

static void close_channel(struct supervisor *supervisor) {
    supervisor->watch = sd_event_source_disable_unref(supervisor->watch);
    close_fd(&supervisor->channel);
    supervisor->awaited_round = 0;
}

static void on_worker_end(void *context, int wait_status) {
    (void)wait_status;
    struct supervisor *supervisor = context;
    for (int i = 0; i < 3 && receive(supervisor); i++)
        continue;
    close_channel(supervisor);
    struct outcome *outcome = &supervisor->outcome;
    if (outcome->crashed && supervisor->process.is_late)
        *outcome = (struct outcome){.error = -ETIMEDOUT};
    outcome->saved = outcome->saved && *supervisor->info.id;
    settle_promise(supervisor, outcome->saved);
    if (outcome->saved)
        announce(supervisor);
    /* After a failure, deleting may make room. */
    if (outcome->saved || outcome->error)
        supervisor->user->awaited_round = retention_ask_for_round(supervisor->collector->retention);
    supervisor->on_end(supervisor->context, outcome);
}

static void on_worker_late(void *context) {
    struct supervisor *supervisor = context;
    supervisor->on_late(supervisor->context);
}

int supervisor_start(struct supervisor *supervisor, struct work *work) {
    const struct config *config = supervisor->collector->config;
    sd_event *event = supervisor->collector->event;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    auto_close int far_end = work->channel = ends[1];
    supervisor->channel = ends[0];
    supervisor->info = (struct incident_info){0};
    supervisor->outcome = (struct outcome){.crashed = true};
    supervisor->process = (struct subprocess){
        .on_end = on_worker_end, .on_late = on_worker_late, .context = supervisor};
    const int kept[] = {far_end,
                        work->segment->fd,
                        work->view->root_fd,
                        work->view->namespace_fd,
                        work->cache.file,
                        work->cache.arrivals[0],
                        work->cache.arrivals[1],
                        work->spool_fd};
    int result =
        sd_event_add_io(event, &supervisor->watch, ends[0], EPOLLIN, on_readable, supervisor);
    if (result >= 0 &&
        (result = subprocess_fork(&supervisor->process, event,
                                  config->symbolize_timeout_ms + config->store_timeout_ms, kept,
                                  ARRAY_SIZE(kept))) == 0)
        worker_start(work);
    if (result < 0)
        close_channel(supervisor);
    return result < 0 ? result : 0;
}

void supervisor_done(struct supervisor *supervisor) {
    if (supervisor->process.pid)
        close_channel(supervisor);
    subprocess_done(&supervisor->process);
}
