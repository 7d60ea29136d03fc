#include "libclient/trace/subscribers.h"

#include <errno.h>

#include "libclient/core/guard.h"
#include "libclient/core/process.h"
#include "libclient/core/settings.h"

#define SUBSCRIPTION_COUNT 8
#define WAIT_STEP_US 50

/*
 * A caller raises `users`, then reads `types`. Whoever unsubscribes clears `types`, then reads
 * `users`. All four are sequentially consistent, so one of the two sees the other.
 */
static struct subscription {
    unsigned types; /* 0: ended. The slot is free once it also has no users. */
    unsigned users;
    afterlog_subscriber *subscriber;
    void *context;
} subscriptions[SUBSCRIPTION_COUNT];

#define EACH_SUBSCRIPTION(each)                  \
    struct subscription *each = subscriptions;   \
    (each) < subscriptions + SUBSCRIPTION_COUNT; \
    (each)++

unsigned subscribed_types;
static __thread struct subscription *running __attribute__((tls_model("initial-exec")));

void subscribers_tell(const struct afterlog_event *event) {
    if (running)
        return;
    int saved_errno = errno;
    for (EACH_SUBSCRIPTION(each)) {
        if (!(load_relaxed(&each->types) & event->type))
            continue;
        running = each;
        __atomic_add_fetch(&each->users, 1, __ATOMIC_SEQ_CST);
        if (__atomic_load_n(&each->types, __ATOMIC_SEQ_CST) & event->type)
            each->subscriber(event, each->context);
        __atomic_sub_fetch(&each->users, 1, __ATOMIC_RELEASE);
    }
    running = NULL;
    errno = saved_errno;
}

/* The caller holds the lock. */
static void set_types(struct subscription *subscription, unsigned types) {
    __atomic_store_n(&subscription->types, types, __ATOMIC_SEQ_CST);
    for (EACH_SUBSCRIPTION(each))
        types |= each->types;
    store_relaxed(&subscribed_types, types);
    store_relaxed(&afterlog_gates_v1[AFTERLOG_GATE_OF_TRACE_], types | settings.traced_types);
}

static bool is_in_use(const struct subscription *subscription) {
    return __atomic_load_n(&subscription->users, __ATOMIC_SEQ_CST);
}

int afterlog_trace_subscribe(unsigned types, afterlog_subscriber *subscriber, void *context) {
    if (!subscriber || !types || (types & ~AFTERLOG_TRACE_ALL))
        return -EINVAL;
    process_start();
    struct guard guard;
    if (!guard_lock(&guard))
        return -EBUSY;
    struct subscription *vacant = NULL;
    for (EACH_SUBSCRIPTION(each))
        if (!vacant && !each->types && !is_in_use(each))
            vacant = each;
    if (vacant) {
        vacant->subscriber = subscriber;
        vacant->context = context;
        set_types(vacant, types);
    }
    guard_unlock(&guard);
    return vacant ? 0 : -ENOSPC;
}

int afterlog_trace_unsubscribe(afterlog_subscriber *subscriber, void *context) {
    struct guard guard;
    if (!guard_lock(&guard))
        return -EBUSY;
    struct subscription *found = NULL;
    for (EACH_SUBSCRIPTION(each))
        if (!found && each->types && each->subscriber == subscriber && each->context == context)
            found = each;
    if (found)
        set_types(found, 0);
    guard_unlock(&guard);
    int saved_errno = errno;
    /* A slot that has been taken again had no users in between. */
    while (found && !running && is_in_use(found) && !load_relaxed(&found->types))
        sleep_us(WAIT_STEP_US);
    errno = saved_errno;
    return found ? 0 : -ENOENT;
}

void subscribers_forget_parent(void) {
    for (EACH_SUBSCRIPTION(each))
        each->users = each == running;
}
