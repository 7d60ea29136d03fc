#include "collectord/daemon/waiters.h"

#include <errno.h>

#include "collectord/base/memory.h"
#include "collectord/daemon/accounts.h"
#include "collectord/daemon/clients/exit_watch.h"
#include "collectord/daemon/monitors/monitors.h"
#include "collectord/daemon/tasks.h"
#include "collectord/retention/scheduler.h"

struct waiter {
    LIST_ENTRY(waiter) link;
    struct account *user;
    uint64_t job; /* 0 for a command */
    int fd;
    bool caught_up;
    uint64_t ticket; /* of the last task that it waits for */
    bool tasks_are_done;
    int result;
    uint64_t round; /* of the retention scheduler, which it then waits for */
};

int waiters_add(struct collector *collector, struct account *user, int socket) {
    int fd = account_owe_answer(user, socket);
    if (fd < 0)
        return -EBUSY;
    struct waiter *waiter = xmalloc(sizeof *waiter);
    *waiter = (struct waiter){.user = user, .fd = fd};
    LIST_INSERT_HEAD(&collector->waiters, waiter, link);
    return 0;
}

int waiters_add_rank(const struct client *client, int answer, int socket) {
    int result = waiters_add(client->collector, client->user, socket);
    if (result == 0) {
        LIST_FIRST(&client->collector->waiters)->job = client->header.job;
        LIST_FIRST(&client->collector->waiters)->result = answer;
    }
    return result;
}

void waiters_catch_up(struct collector *collector) {
    /* New waiters are at the head. Those that catching up adds come before `newest`. */
    struct waiter *newest = LIST_FIRST(&collector->waiters);
    while (newest && newest->job)
        newest = LIST_NEXT(newest, link);
    if (!newest || newest->caught_up)
        return;
    exit_watch_catch_up(collector);
    for (struct waiter *waiter = newest; waiter && !waiter->caught_up;
         waiter = LIST_NEXT(waiter, link)) {
        waiter->caught_up = true;
        waiter->ticket = collector->last_ticket;
    }
}

static void answer(struct waiter *waiter, int result) {
    account_answer(waiter->user, waiter->fd, (struct message){.value = result});
    LIST_REMOVE(waiter, link);
    free(waiter);
}

void waiters_answer(struct collector *collector) {
    FOREACH_SAFE(waiter, LIST_FIRST(&collector->waiters), LIST_NEXT) {
        if (waiter->job) {
            if (!tasks_are_copying(collector, waiter->user, waiter->job))
                answer(waiter, waiter->result);
            continue;
        }
        /* Its request was read during this turn, and a death before it may still be unseen. */
        if (!waiter->caught_up) {
            timer_wake(collector->event, &collector->waiter_timer, 0);
            continue;
        }
        if (!waiter->tasks_are_done) {
            waiter->result = tasks_outstanding(collector, waiter->user, waiter->ticket);
            waiter->tasks_are_done = waiter->result != -EINPROGRESS;
            waiter->round = waiter->user->awaited_round;
        }
        if (waiter->tasks_are_done && retention_has_finished(collector->retention, waiter->round) &&
            !monitors_are_writing(collector, waiter->user))
            answer(waiter, waiter->result);
    }
}

void waiters_done(struct collector *collector) {
    FOREACH_SAFE(waiter, LIST_FIRST(&collector->waiters), LIST_NEXT) {
        answer(waiter, -ESHUTDOWN);
    }
    timer_cancel(&collector->waiter_timer);
}
