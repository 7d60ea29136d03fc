/*
 * Which client started which. A helper's exit code is no incident by itself, so its segment is held
 * for a while, and saved if its parents pass the failure up.
 */
#include <signal.h>
#include <sys/wait.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/daemon/clients/clients.h"
#include "collectord/daemon/clients/exit_watch.h"
#include "collectord/daemon/monitors/failed_child.h"
#include "collectord/daemon/monitors/monitors.h"
#include "collectord/daemon/socket/connections.h"
#include "collectord/daemon/tasks.h"

#define EXIT_BY_SIGNAL 128
/* For each user. Each failure counts as at least the least, which bounds their descriptors too. */
#define HELD_SIZE_MAX ((uint64_t)128 << 20)
#define HELD_SIZE_LEAST ((uint64_t)512 << 10)
#define FAILED_CHILDREN_MAX 16
/* A signal to a process group may end a script a moment before its program. */
#define CHILDREN_TIMEOUT_NS (250 * NS_PER_MS)

enum node_state {
    NODE_RUNNING,
    NODE_DECIDING, /* in the tree's `ended_nodes` */
    NODE_FAILED,   /* in its `failed_nodes`, until the parent ends or the failure is too old */
    NODE_CHOSEN,   /* as the cause of its parent's failure, which is itself held */
};

struct process_node {
    TAILQ_ENTRY(process_node) link;
    LIST_ENTRY(process_node) sibling;
    LIST_HEAD(, process_node) children;
    struct process_node *parent; /* the nearest ancestor that is a client, or NULL */
    struct collector *collector;
    struct account *user;
    struct client *client; /* NULL once it is freed */
    enum node_state state;

    uint64_t pid_namespace;
    pid_t pid;
    pid_t parent_pid;
    bool is_helper;
    struct child_times child_times;

    struct process_end end; /* its exit code is 0 if it has not failed */
    bool is_provisional;    /* it has no incident of its own */
    char incident[INCIDENT_ID_SIZE];
    uint64_t size;
    int64_t deadline_ns; /* on CLOCK_MONOTONIC */
};

struct process_tree {
    TAILQ_HEAD(, process_node) ended_nodes;
    TAILQ_HEAD(, process_node) failed_nodes;
    struct timer timer;
};

struct tree_member {
    struct process_node *node; /* NULL once its end can explain no other */
    struct failed_child failed_child;
};

extern const struct monitor process_tree_monitor;

static struct process_tree *tree_of(const struct collector *collector) {
    return MONITOR_STATE(collector, process_tree_monitor, struct process_tree);
}

static struct tree_member *member_of(const struct client *client) {
    return MONITOR_STATE(client, process_tree_monitor, struct tree_member);
}

/* Of the user's failed children whose parents may yet fail. */
static uint64_t *held_size(const struct account *user) {
    return MONITOR_STATE(user, process_tree_monitor, uint64_t);
}

static void set_parent(struct process_node *node, struct process_node *parent) {
    if (node->parent)
        LIST_REMOVE(node, sibling);
    node->parent = parent;
    if (parent)
        LIST_INSERT_HEAD(&parent->children, node, sibling);
}

static void set_state(struct process_node *node, enum node_state state) {
    struct process_tree *tree = tree_of(node->collector);
    if (node->state == NODE_DECIDING)
        TAILQ_REMOVE(&tree->ended_nodes, node, link);
    if (node->state == NODE_FAILED)
        TAILQ_REMOVE(&tree->failed_nodes, node, link);
    node->state = state;
    if (state == NODE_DECIDING)
        TAILQ_INSERT_TAIL(&tree->ended_nodes, node, link);
    if (state == NODE_FAILED)
        TAILQ_INSERT_TAIL(&tree->failed_nodes, node, link);
}

static bool has_failed(const struct process_node *node) {
    return node->state == NODE_FAILED || node->state == NODE_CHOSEN;
}

static struct process_node *next_sibling(const struct process_node *node) {
    return LIST_NEXT(node, sibling);
}

static void node_free(struct process_node *node);

/* Running children go on with no parent. NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
static void drop_children_but(struct process_node *node, const struct process_node *kept) {
    for (struct process_node *child = LIST_FIRST(&node->children), *next; child; child = next) {
        next = next_sibling(child);
        if (child != kept && has_failed(child))
            node_free(child);
        else if (child != kept)
            set_parent(child, NULL);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void node_free(struct process_node *node) {
    struct client *client = node->client;
    drop_children_but(node, NULL);
    set_parent(node, NULL);
    set_state(node, NODE_RUNNING);
    *held_size(node->user) -= node->size;
    free(node);
    if (client) {
        member_of(client)->node = NULL;
        client_free_if_done(client);
    }
}

static struct process_node *find_parent(const struct process_node *node, const pid_t *ancestors,
                                        size_t count) {
    struct process_node *best = NULL;
    size_t best_distance = count;
    const struct client *client;
    /* The newest client comes first, so a program is found before the one that exec replaced. */
    LIST_FOREACH (client, &node->collector->clients, link) {
        struct process_node *each = member_of(client)->node;
        if (!each || has_failed(each) || each->user != node->user ||
            each->pid_namespace != node->pid_namespace ||
            each->end.started_ns > node->end.started_ns)
            continue;
        for (size_t distance = 0; distance < best_distance; distance++)
            if (ancestors[distance] == each->pid) {
                best = each;
                best_distance = distance;
            }
    }
    return best;
}

/* A child of fork, such as a subshell, becomes a client only when it first prints. */
static void take_earlier_children(struct process_node *node) {
    for (struct process_node *each = LIST_FIRST(&node->parent->children), *next; each;
         each = next) {
        next = next_sibling(each);
        if (each == node || each->parent_pid != node->pid)
            continue;
        set_parent(each, node);
        if (each->end.started_ns < node->end.started_ns)
            node->end.started_ns = each->end.started_ns;
    }
}

static void on_arrival(struct client *client) {
    const struct client_header *header = &client->header;
    struct process_node *node = member_of(client)->node = xmalloc(sizeof *node);
    *node = (struct process_node){.collector = client->collector,
                                  .user = client->user,
                                  .client = client,
                                  .pid_namespace = header->pid_namespace,
                                  .pid = header->pid,
                                  .parent_pid = header->ancestors[0],
                                  .is_helper = header->flags & SEGMENT_FLAG_HELPER};
    if (!node->parent_pid)
        return;
    node->end.started_ns = header->started.realtime_ns;
    set_parent(node, find_parent(node, header->ancestors, ARRAY_SIZE(header->ancestors)));
    if (node->parent && client_is_forked(client))
        take_earlier_children(node);
    if (node->parent && node->end.started_ns > node->parent->child_times.last_start_ns)
        node->parent->child_times.last_start_ns = node->end.started_ns;
}

static void on_end(struct client *client) {
    struct process_node *node = member_of(client)->node;
    const struct client_header header = client_header_read(client->segment.fd);
    bool is_end_ignored = client->death.kind == DEATH_IGNORED;
    int status = client->death.wait_status;
    /* It may have turned out to be the rank itself. */
    node->is_helper &= !flags_show_rank_joined(header.flags);
    set_state(node, NODE_DECIDING);
    if (node->parent)
        node->parent->child_times.last_end_ns = client->death.realtime_ns;
    node->deadline_ns = clock_ns(CLOCK_MONOTONIC) + CHILDREN_TIMEOUT_NS;
    if (status == 0 || client->death.kind == DEATH_EXEC || !header.is_readable)
        return;
    int signal = status > 0 && WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    /* `timeout -s INT` sends what is otherwise no failure. */
    bool is_harmless = signal == SIGINT || signal == SIGHUP;
    if (signal == SIGPIPE || (is_harmless && !node->is_helper))
        return;
    is_end_ignored |= is_harmless;
    /* The worker sees by its text whether an exception is about a child. */
    node->end.is_python = header.has_python && !header.exception_sequence;
    node->end.signal = signal;
    node->end.exit_code = signal          ? EXIT_BY_SIGNAL + signal
                          : status > 0    ? WEXITSTATUS(status)
                          : header.exited ? header.exit_code
                                          : 0;
    node->end.ended_ns = header.ended_ns && (signal ? signal == header.fatal_signal : header.exited)
                             ? header.ended_ns
                             : client->death.realtime_ns;
    node->end.kind = signal && is_end_ignored                  ? FAILURE_TERMINATED
                     : signal || header.exception_sequence     ? FAILURE_FAULT
                     : header.flags & SEGMENT_FLAG_HAS_RECORDS ? FAILURE_EXIT
                                                               : FAILURE_SILENT;
    node->is_provisional =
        node->is_helper && !header.exception_sequence && (is_end_ignored || !signal);
    incident_id(node->incident, client->segment.id, header.exception_sequence);
}

static void on_release(struct client *client) {
    struct process_node *node = member_of(client)->node;
    if (node)
        node->client = NULL;
    if (node && !has_failed(node))
        node_free(node);
}

static enum hold hold(const struct client *client) {
    const struct process_node *node = member_of(client)->node;
    if (node && node->state == NODE_DECIDING)
        return HOLD_TASKS;
    return node && node->is_provisional ? HOLD_CLIENT : HOLD_NONE;
}

static void prepare_work(const struct client *client, struct work *work) {
    work->failed_child = member_of(client)->failed_child;
}

/* Else no failure that it could explain would be an incident. */
static bool descends_from_principal(const struct process_node *node) {
    while ((node = node->parent) && node->is_helper)
        continue;
    return node;
}

static bool awaits_children(const struct process_node *node) {
    bool awaits = false;
    const struct process_node *child;
    LIST_FOREACH (child, &node->children, sibling) {
        awaits |= child->state == NODE_DECIDING ||
                  (child->state == NODE_RUNNING && child->is_helper &&
                   (node->end.signal == SIGTERM || node->end.signal == SIGKILL) &&
                   clock_ns(CLOCK_MONOTONIC) < node->deadline_ns);
    }
    return awaits;
}

static struct process_node *find_cause(const struct process_node *node) {
    struct process_node *cause = NULL;
    struct process_node *child;
    LIST_FOREACH (child, &node->children, sibling) {
        if (has_failed(child) && failure_is_passed_up(&node->end, &child->end, node->child_times) &&
            (!cause || failure_explains_more(&node->end, &child->end, &cause->end)))
            cause = child;
    }
    return cause;
}

static void save_chain(struct process_node *node) {
    for (; node && node->is_provisional; node = LIST_FIRST(&node->children)) {
        node->client->death.kind = DEATH_PASSED_UP;
        tasks_add_held_end(node->client, -1);
    }
}

/* The child goes that would explain least, if the parent failed now. */
static void bound_failed_children(const struct process_node *newest) {
    const struct process_end parent = {.ended_ns = newest->end.ended_ns, .exit_code = EXIT_FAILURE};
    struct process_node *least = NULL;
    size_t count = 0;
    struct process_node *each;
    LIST_FOREACH (each, &newest->parent->children, sibling) {
        if (!has_failed(each) || each == newest)
            continue;
        count++;
        if (!least || failure_explains_more(&parent, &least->end, &each->end))
            least = each;
    }
    if (count >= FAILED_CHILDREN_MAX)
        node_free(least);
}

static void keep_for_parent(struct process_node *node) {
    uint64_t size = node->is_provisional ? allocated_size(node->client->segment.fd) : 0;
    node->size = size > HELD_SIZE_LEAST ? size : HELD_SIZE_LEAST;
    *held_size(node->user) += node->size;
    node->deadline_ns = clock_ns(CLOCK_MONOTONIC) + failure_lifetime_ns(&node->end);
    set_state(node, NODE_FAILED);
    bound_failed_children(node);
}

static void decide(struct process_node *node) {
    struct process_node *cause = node->end.exit_code ? find_cause(node) : NULL;
    drop_children_but(node, cause);
    if (cause) {
        struct failed_child *child = &member_of(node->client)->failed_child;
        *child = (struct failed_child){
            .pid = cause->pid, .exit_code = cause->end.exit_code, .signal = cause->end.signal};
        memcpy(child->incident, cause->incident, sizeof cause->incident);
        set_state(cause, NODE_CHOSEN);
    }
    if (!node->is_provisional) {
        save_chain(cause);
        drop_children_but(node, NULL);
    }
    if (node->end.exit_code && descends_from_principal(node))
        keep_for_parent(node);
    else
        node_free(node);
}

/* A child's hello and its end may both be waiting behind the end of its parent. */
static void catch_up_with_children(const struct process_node *node) {
    connections_drain_announcements(node->collector);
    const struct process_node *child;
    LIST_FOREACH (child, &node->children, sibling) {
        if (child->state == NODE_RUNNING)
            exit_watch_check(child->client);
    }
}

/* True if it has decided any, for which their parents may have waited. */
static bool decide_some(struct process_tree *tree) {
    bool has_changed = false;
    for (struct process_node *node = TAILQ_FIRST(&tree->ended_nodes), *next; node; node = next) {
        if (node->end.exit_code)
            catch_up_with_children(node);
        next = TAILQ_NEXT(node, link);
        if (node->end.exit_code && awaits_children(node))
            continue;
        decide(node);
        has_changed = true;
    }
    return has_changed;
}

static void on_turn(struct collector *collector) {
    struct process_tree *tree = tree_of(collector);
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    while (decide_some(tree))
        continue;
    int64_t wake_ns = INT64_MAX;
    FOREACH_SAFE(node, TAILQ_FIRST(&tree->failed_nodes), TAILQ_NEXT) {
        bool is_over_limit = following && *held_size(node->user) > HELD_SIZE_MAX;
        if (is_over_limit || (now_ns >= node->deadline_ns && node->parent->state == NODE_RUNNING))
            node_free(node);
        else if (node->deadline_ns > now_ns && node->deadline_ns < wake_ns)
            wake_ns = node->deadline_ns;
    }
    const struct process_node *node;
    TAILQ_FOREACH (node, &tree->ended_nodes, link) {
        if (node->deadline_ns > now_ns && node->deadline_ns < wake_ns)
            wake_ns = node->deadline_ns;
    }
    if (wake_ns != INT64_MAX)
        timer_wake(collector->event, &tree->timer, wake_ns - now_ns);
}

static void init(struct collector *collector) {
    TAILQ_INIT(&tree_of(collector)->ended_nodes);
    TAILQ_INIT(&tree_of(collector)->failed_nodes);
}

/* No node is left: a failed one goes with its parent, and any other with its client. */
static void done(struct collector *collector) {
    timer_cancel(&tree_of(collector)->timer);
}

const struct monitor process_tree_monitor = {
    .init = init,
    .on_turn = on_turn,
    .done = done,
    .on_arrival = on_arrival,
    .on_end = on_end,
    .hold = hold,
    .prepare_work = prepare_work,
    .on_release = on_release,
};
