/*
 * Saves a job's ranks on this node when they make no progress. The processes of one job, or outside
 * a job those of one run, are watched together. Workers look at them only when a timeout may have
 * run out, so a healthy process costs one probe for each timeout.
 */
#include <sys/param.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/memory.h"
#include "collectord/daemon/clients/clients.h"
#include "collectord/daemon/monitors/early_exits.h"
#include "collectord/daemon/monitors/monitors.h"
#include "collectord/daemon/monitors/peers.h"
#include "collectord/daemon/monitors/stalls.h"
#include "collectord/daemon/tasks.h"
#include "config/units.h"

#define TIMEOUT_MIN_MS 100
/* Half of what PyTorch's watchdog allows. */
#define DEFAULT_TIMEOUT_MS (5 * 60 * 1000)
/* While a hang lasts, to see whether the job goes on. */
#define PROBES_PER_TIMEOUT 4

enum trigger {
    TRIGGER_WAIT,     /* a rank has waited in a call */
    TRIGGER_SILENCE,  /* nothing was recorded; only under a timeout that the user has set */
    TRIGGER_NO_CALLS, /* none waits that we can see, but the job's calls have ceased */
    TRIGGER_COUNT,
};

/* Times are on CLOCK_MONOTONIC. */
struct hang_watch {
    LIST_ENTRY(hang_watch) link;
    struct collector *collector;
    const struct account *user;
    uint64_t scope;
    uint32_t timeout_ms; /* 0: the default */
    size_t member_count;
    bool has_bad_end;
    int64_t active_ns;

    struct timer timer;
    int64_t probed_ns; /* 0 unless a round of probes has begun */
    size_t probes_due;

    int64_t saved_ns;     /* of the last hang; what began before it is not saved again */
    struct stall *stall;  /* until the job has gone on from it */
    enum trigger trigger; /* of that */
    pid_t waiting_pid;
};

LIST_HEAD(hang_watches, hang_watch);

extern const struct monitor hang_monitor;

struct watch_member {
    struct hang_watch *watch; /* or NULL */
    bool owes_probe;
    struct activity activity;
};

static struct watch_member *member_of(const struct client *client) {
    return MONITOR_STATE(client, hang_monitor, struct watch_member);
}

static struct hang_watch *watch_of(const struct client *client) {
    return member_of(client)->watch;
}

static int64_t timeout_ns(const struct hang_watch *watch) {
    return (watch->timeout_ms ?: DEFAULT_TIMEOUT_MS) * NS_PER_MS;
}

static bool is_running_member(const struct client *client, const struct hang_watch *watch) {
    return watch_of(client) == watch && !client_has_ended(client);
}

/* As part of the run that holds the rank, or as a rank of an outer job: torchrun under srun. */
static bool launches(const struct client *launcher, const struct client *rank) {
    const struct client_header *outer = &launcher->header;
    const struct client_header *inner = &rank->header;
    if (launcher->user != rank->user || !inner->may_have_peers || !watch_of(launcher) ||
        !watch_of(rank))
        return false;
    return stall_scope(launcher) == inner->run ||
           (outer->run == inner->run && outer->job != inner->job &&
            outer->pid == inner->ancestors[0]);
}

static bool has_running_ranks(const struct client *launcher) {
    const struct client *client;
    LIST_FOREACH (client, &launcher->collector->clients, link) {
        if (!client_has_ended(client) && launches(launcher, client))
            return true;
    }
    return false;
}

/* What the last probes have found. A time is 0 where its trigger does not apply. */
struct survey {
    const struct client *principal; /* NULL if there are only helpers */
    const struct client *waiting;   /* the longest, of those that began after the last hang */
    int64_t since_ns[TRIGGER_COUNT];
    int64_t progress_ns;
    bool has_gone_on; /* from the last hang */
};

static struct survey survey_of(const struct hang_watch *watch) {
    struct survey survey = {0};
    bool is_launcher = false;
    bool has_waits = false;
    bool expects_calls = false;
    const struct client *client;
    LIST_FOREACH (client, &watch->collector->clients, link) {
        if (!is_running_member(client, watch))
            continue;
        const struct activity *activity = &member_of(client)->activity;
        if (!(client->header.flags & SEGMENT_FLAG_HELPER) || activity->progress_ns ||
            activity->waiting_ns)
            survey.principal = client;
        is_launcher = is_launcher || (watch->timeout_ms && has_running_ranks(client));
        has_waits |= activity->waiting_ns != 0;
        if (activity->waiting_ns > watch->saved_ns &&
            (!survey.waiting || activity->waiting_ns < survey.since_ns[TRIGGER_WAIT])) {
            survey.waiting = client;
            survey.since_ns[TRIGGER_WAIT] = activity->waiting_ns;
        }
        survey.progress_ns = MAX(survey.progress_ns, activity->progress_ns);
        /* A program that meets its peers only at its start and its end is not stalled between. */
        expects_calls |= activity->progress_ns && !activity->may_rest &&
                         (watch->timeout_ms || activity->has_queued_calls ||
                          activity->progress_ns - activity->first_call_ns >= timeout_ns(watch));
        bool has_moved = watch->trigger == TRIGGER_SILENCE
                             ? activity->active_ns > watch->saved_ns
                             : activity->progress_ns > watch->saved_ns;
        if (watch->trigger == TRIGGER_WAIT)
            has_moved &= client->pid == watch->waiting_pid &&
                         (!activity->waiting_ns || activity->waiting_ns > watch->saved_ns);
        /* A job also stirs when it is being ended. */
        survey.has_gone_on |= has_moved && !peers_have_failed(client) &&
                              !client_header_read(client->segment.fd).has_handled_sigterm;
    }
    /* A launcher's ranks are watched in its place. */
    if (watch->timeout_ms && survey.principal && !is_launcher && !has_waits)
        survey.since_ns[TRIGGER_SILENCE] = watch->active_ns;
    if (expects_calls && !has_waits)
        survey.since_ns[TRIGGER_NO_CALLS] = survey.progress_ns;
    return survey;
}

static char *describe(const struct hang_watch *watch, enum trigger trigger,
                      const struct client *client) {
    char buffer[32];
    struct text timeout = text_over(buffer, sizeof buffer);
    text_append_duration(&timeout, (uint64_t)(timeout_ns(watch) / NS_PER_MS));
    bool is_rank = client->header.may_have_peers;
    if (trigger == TRIGGER_WAIT && is_rank)
        return string_printf("rank %d waited in a call for %s", client->header.rank, timeout.data);
    return concat(is_rank ? "the job's ranks on this node" : "it",
                  trigger == TRIGGER_WAIT      ? " waited in a call"
                  : trigger == TRIGGER_SILENCE ? " recorded nothing"
                                               : " finished no collective",
                  " for ", timeout.data, NULL);
}

static void save(struct hang_watch *watch, enum trigger trigger, const struct survey *survey) {
    const struct client *cause = trigger == TRIGGER_WAIT ? survey->waiting : survey->principal;
    if (!cause)
        return;
    int64_t silent_since_ns = survey->since_ns[TRIGGER_SILENCE];
    /* A job may well have no calls to make, so that alone raises no alarm. */
    bool is_hang = trigger != TRIGGER_NO_CALLS ||
                   (silent_since_ns && watch->probed_ns - silent_since_ns >= timeout_ns(watch) / 2);
    bool is_rank = cause->header.may_have_peers;
    auto_free char *message = describe(watch, trigger, cause);
    struct dump_order order = {.reason = is_hang ? REASON_HANG : REASON_STALL,
                               .includes_children = true,
                               .children_max = DUMP_CHILDREN_MAX};
    copy_string(order.message, sizeof order.message, message);
    /* A collector of `afterlog run` has the job's stderr, and the job may yet go on. */
    if (!watch->collector->is_quiet)
        inform("uid %u, pid %d: %s; saving %s", watch->user->uid, cause->pid, message,
               is_rank ? "them, for `afterlog job`" : "it");
    if (is_rank)
        peers_dump_job(cause, order.reason, message, -1);
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    struct client *client;
    LIST_FOREACH (client, &watch->collector->clients, link) {
        if (!is_rank && is_running_member(client, watch)) {
            tasks_add_order(client, &order, -1);
            early_exits_save(client, -1);
        }
        /* A job's ranks may have different timeouts. */
        if (watch_of(client) && client->user == watch->user && stall_scope(client) == watch->scope)
            watch_of(client)->saved_ns = now_ns;
    }
    stall_end(watch->stall, false);
    watch->stall = stall_new(cause);
    watch->trigger = trigger;
    watch->waiting_pid = cause->pid;
}

static void on_timer(void *context);

static void judge(struct hang_watch *watch) {
    struct survey survey = survey_of(watch);
    if (survey.has_gone_on) {
        stall_end(watch->stall, true);
        watch->stall = NULL;
    }
    int64_t next_ns = watch->probed_ns + timeout_ns(watch);
    for (enum trigger trigger = 0; trigger < TRIGGER_COUNT; trigger++) {
        int64_t due_ns = survey.since_ns[trigger] + timeout_ns(watch);
        if (survey.since_ns[trigger] <= watch->saved_ns)
            continue;
        if (due_ns <= watch->probed_ns)
            save(watch, trigger, &survey);
        else
            next_ns = MIN(next_ns, due_ns);
    }
    if (watch->stall)
        next_ns = MIN(next_ns, watch->probed_ns + timeout_ns(watch) / PROBES_PER_TIMEOUT);
    watch->probed_ns = 0;
    timer_arm(watch->collector->event, &watch->timer, MAX(next_ns - clock_ns(CLOCK_MONOTONIC), 0),
              on_timer, watch);
}

/* It leaves the rest to the timer, so that no list changes under the caller's feet. */
static void on_probed(const struct client *client, const struct activity *activity) {
    struct hang_watch *watch = watch_of(client);
    struct watch_member *member = member_of(client);
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (!member->owes_probe)
        return;
    member->owes_probe = false;
    member->activity = *activity;
    /* The times are only the process's claims. */
    int64_t *times[] = {&member->activity.active_ns, &member->activity.waiting_ns,
                        &member->activity.first_call_ns, &member->activity.progress_ns};
    for (size_t i = 0; i < ARRAY_SIZE(times); i++)
        *times[i] = MIN(MAX(*times[i], 0), now_ns);
    watch->active_ns = MAX(watch->active_ns, member->activity.active_ns ?: now_ns);
    if (--watch->probes_due == 0)
        timer_arm(watch->collector->event, &watch->timer, 0, on_timer, watch);
}

static void on_timer(void *context) {
    struct hang_watch *watch = context;
    if (!watch->probed_ns) {
        watch->probed_ns = clock_ns(CLOCK_MONOTONIC);
        struct client *client;
        LIST_FOREACH (client, &watch->collector->clients, link) {
            if (!is_running_member(client, watch) ||
                !(watch->timeout_ms ||
                  (client_header_read(client->segment.fd).flags & SEGMENT_FLAG_HAS_CALLS)))
                continue;
            watch->probes_due++;
            member_of(client)->owes_probe = true;
            tasks_add_probe(client, on_probed);
        }
    }
    if (!watch->probes_due)
        judge(watch);
}

static void on_arrival(struct client *client) {
    const struct client_header *header = &client->header;
    uint32_t timeout_ms = header->hang_timeout_ms < TIMEOUT_MIN_MS ? 0 : header->hang_timeout_ms;
    if (!timeout_ms && (!header->may_have_peers || (header->flags & SEGMENT_FLAG_UNWATCHED)))
        return;
    struct hang_watches *watches =
        MONITOR_STATE(client->collector, hang_monitor, struct hang_watches);
    struct hang_watch *watch;
    LIST_FOREACH (watch, watches, link) {
        if (watch->user == client->user && watch->scope == stall_scope(client) &&
            watch->timeout_ms == timeout_ms)
            break;
    }
    if (!watch) {
        watch = xmalloc(sizeof *watch);
        *watch = (struct hang_watch){.collector = client->collector,
                                     .user = client->user,
                                     .scope = stall_scope(client),
                                     .timeout_ms = timeout_ms};
        LIST_INSERT_HEAD(watches, watch, link);
        timer_arm(watch->collector->event, &watch->timer, timeout_ns(watch), on_timer, watch);
    }
    /* The start and the end of a process are signs of life too. */
    watch->active_ns = clock_ns(CLOCK_MONOTONIC);
    watch->member_count++;
    member_of(client)->watch = watch;
}

static bool has_ended_well(const struct client *client) {
    const struct client_header header = client_header_read(client->segment.fd);
    int status = client->death.wait_status;
    return death_is_ignored(&client->death) || (header.flags & SEGMENT_FLAG_HELPER) ||
           peers_is_child(client) ||
           ((status < 0 ? header.exited && !header.exit_code : status == 0) &&
            !header.has_handled_sigterm);
}

static void on_end(struct client *client) {
    if (!watch_of(client))
        return;
    int64_t now_ns = watch_of(client)->active_ns = clock_ns(CLOCK_MONOTONIC);
    watch_of(client)->has_bad_end |= watch_of(client)->stall && !has_ended_well(client);
    const struct client *other;
    LIST_FOREACH (other, &client->collector->clients, link) {
        if (launches(other, client))
            watch_of(other)->active_ns = now_ns;
    }
}

static void on_release(struct client *client) {
    struct hang_watch *watch = watch_of(client);
    if (!watch || --watch->member_count)
        return;
    stall_end(watch->stall, client_has_ended(client) && !watch->has_bad_end);
    LIST_REMOVE(watch, link);
    timer_cancel(&watch->timer);
    free(watch);
}

static void on_join(struct client *client) {
    if (watch_of(client) && watch_of(client)->scope == stall_scope(client))
        return;
    on_probed(client, &(struct activity){0});
    on_release(client);
    member_of(client)->watch = NULL;
    on_arrival(client);
}

const struct monitor hang_monitor = {
    .on_join = on_join,
    .on_arrival = on_arrival,
    .on_end = on_end,
    .on_release = on_release,
};
