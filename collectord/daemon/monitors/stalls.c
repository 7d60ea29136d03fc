#include "collectord/daemon/monitors/stalls.h"

#include <errno.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/memory.h"
#include "collectord/daemon/amender.h"
#include "collectord/daemon/monitors/monitors.h"
#include "collectord/daemon/tasks.h"
#include "collectord/retention/scheduler.h"

struct stall {
    LIST_ENTRY(stall) link;
    struct collector *collector;
    const struct account *user;
    struct identity identity;
    uint64_t scope;
    uint64_t ticket; /* of its last dump */
    char (*ids)[INCIDENT_ID_SIZE];
    size_t count;
    bool is_outlived;
    struct subprocess amender;
};

LIST_HEAD(stalls, stall);

extern const struct monitor stall_monitor;

static struct stalls *stalls_of(const struct collector *collector) {
    return MONITOR_STATE(collector, stall_monitor, struct stalls);
}

static void stall_free(struct stall *stall) {
    LIST_REMOVE(stall, link);
    subprocess_done(&stall->amender);
    identity_done(&stall->identity);
    free(stall->ids);
    free(stall);
}

static void on_amended(void *context, int wait_status) {
    struct stall *stall = context;
    if (wait_status)
        complain("uid %u: cannot mark a hang as outlived", stall->user->uid);
    else if (!stall->collector->is_quiet)
        inform("uid %u: the job went on, so its hang was only a stall", stall->user->uid);
    retention_ask_for_reread(stall->collector->retention, stall->user->uid);
    stall_free(stall);
}

static void set_outlived(struct summary *summary, const void *unused) {
    (void)unused;
    summary->reason = REASON_STALL;
    summary->outlived = true;
}

static void amend_if_due(struct stall *stall) {
    if (stall->is_outlived && !stall->amender.pid &&
        tasks_outstanding(stall->collector, stall->user, stall->ticket) != -EINPROGRESS)
        amender_start(
            &stall->amender, stall->collector,
            &(struct amendment){&stall->identity, stall->ids, stall->count, set_outlived, NULL});
}

struct stall *stall_new(const struct client *member) {
    struct stall *stall = xmalloc(sizeof *stall);
    *stall = (struct stall){.collector = member->collector,
                            .user = member->user,
                            .identity = identity_copy(&member->identity),
                            .scope = stall_scope(member),
                            .ticket = member->collector->last_ticket,
                            .amender = {.on_end = on_amended, .context = stall}};
    LIST_INSERT_HEAD(stalls_of(member->collector), stall, link);
    return stall;
}

void stall_end(struct stall *stall, bool is_outlived) {
    if (!stall)
        return;
    stall->is_outlived = is_outlived;
    if (is_outlived)
        amend_if_due(stall);
    else
        stall_free(stall);
}

/* The newest stall comes first. */
static void on_dumped(struct client *client, const struct dump_order *order) {
    struct stall *stall;
    LIST_FOREACH (stall, stalls_of(client->collector), link) {
        if ((order->reason == REASON_HANG || order->reason == REASON_STALL) &&
            stall->user == client->user && stall->scope == stall_scope(client)) {
            memcpy(array_push(stall->ids, stall->count), order->id, sizeof order->id);
            return;
        }
    }
}

static void on_turn(struct collector *collector) {
    FOREACH_SAFE(stall, LIST_FIRST(stalls_of(collector)), LIST_NEXT) {
        amend_if_due(stall);
    }
}

static bool is_writing(const struct collector *collector, const struct account *user) {
    const struct stall *stall;
    LIST_FOREACH (stall, stalls_of(collector), link) {
        if ((!user || stall->user == user) && stall->amender.pid && !stall->amender.is_late)
            return true;
    }
    return false;
}

static void done(struct collector *collector) {
    FOREACH_SAFE(stall, LIST_FIRST(stalls_of(collector)), LIST_NEXT) {
        stall_free(stall);
    }
}

const struct monitor stall_monitor = {
    .on_turn = on_turn,
    .is_writing = is_writing,
    .done = done,
    .on_dumped = on_dumped,
};
