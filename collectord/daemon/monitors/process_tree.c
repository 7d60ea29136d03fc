#include "collectord/daemon/monitors/process_tree.h"

#include <signal.h>
#include <sys/wait.h>

#include "collectord/base/memory.h"
#include "collectord/daemon/clients.h"
#include "collectord/daemon/connections.h"
#include "collectord/daemon/monitors/failed_child.h"
#include "collectord/daemon/tasks.h"

#define EXIT_BY_SIGNAL 128
/* For each user. Each failure counts as at least the least, which bounds their descriptors too. */
#define HELD_SIZE_MAX ((uint64_t)128 << 20)
#define HELD_SIZE_LEAST ((uint64_t)512 << 10)
#define FAILED_CHILDREN_MAX 8
/* A signal to a process group may end a script a moment before its program. */
#define CHILDREN_TIMEOUT_NS (250 * NS_PER_MS)

enum node_state {
    NODE_RUNNING,
    NODE_DECIDING, /* in the collector's `ended_nodes` */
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
    int64_t last_child_started_ns;

    struct process_end end; /* its exit code is 0 if it has not failed */
    bool is_provisional;    /* it has no incident of its own */
    char incident[INCIDENT_ID_SIZE];
    uint64_t size;
    int64_t deadline_ns; /* on CLOCK_MONOTONIC */
};

static void set_parent(struct process_node *node, struct process_node *parent) {
    if (node->parent)
        LIST_REMOVE(node, sibling);
    node->parent = parent;
    if (parent)
        LIST_INSERT_HEAD(&parent->children, node, sibling);
}

static void set_state(struct process_node *node, enum node_state state) {
    struct collector *collector = node->collector;
    if (node->state == NODE_DECIDING)
        TAILQ_REMOVE(&collector->ended_nodes, node, link);
    if (node->state == NODE_FAILED)
        TAILQ_REMOVE(&collector->failed_nodes, node, link);
    node->state = state;
    if (state == NODE_DECIDING)
        TAILQ_INSERT_TAIL(&collector->ended_nodes, node, link);
    if (state == NODE_FAILED)
        TAILQ_INSERT_TAIL(&collector->failed_nodes, node, link);
}

static bool has_failed(const struct process_node *node) {
    return node->state == NODE_FAILED || node->state == NODE_CHOSEN;
}

static struct process_node *next_sibling(const struct process_node *node) {
    return LIST_NEXT(node, sibling);
}

static void node_free(struct process_node *node);

/* Those that run go on with no parent. NOLINTNEXTLINE(misc-no-recursion): as deep as the processes
 */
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
    node->user->held_size -= node->size;
    free(node);
    if (client) {
        client->node = NULL;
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
        struct process_node *each = client->node;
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

void process_tree_add(struct client *client) {
    struct segment_header *const header = NULL;
    pid_t ancestors[1 + ARRAY_SIZE(header->ancestor_pids)] = {0};
    __typeof__(header->ancestor_pids) above = {0};
    struct clock_anchor started = {0};
    struct process_node *node = client->node = xmalloc(sizeof *node);
    *node = (struct process_node){.collector = client->collector,
                                  .user = client->user,
                                  .client = client,
                                  .is_helper = client->flags & SEGMENT_FLAG_HELPER};
    int fd = client->segment.fd;
    if (!READ_HEADER_FIELD(fd, pid, node->pid) ||
        !READ_HEADER_FIELD(fd, parent_pid, ancestors[0]) ||
        !READ_HEADER_FIELD(fd, ancestor_pids, above) || !READ_HEADER_FIELD(fd, started, started) ||
        !READ_HEADER_FIELD(fd, pid_namespace, node->pid_namespace) || !ancestors[0])
        return;
    memcpy(ancestors + 1, above, sizeof above);
    node->parent_pid = ancestors[0];
    node->end.started_ns = started.realtime_ns;
    set_parent(node, find_parent(node, ancestors, ARRAY_SIZE(ancestors)));
    if (node->parent && client->only_forked)
        take_earlier_children(node);
    if (node->parent && node->end.started_ns > node->parent->last_child_started_ns)
        node->parent->last_child_started_ns = node->end.started_ns;
}

void process_tree_on_end(struct client *client, bool is_end_ignored) {
    struct process_node *node = client->node;
    uint32_t exited = 0;
    int32_t exit_code = 0;
    uint32_t exception = 0;
    struct clock_anchor ended = {0};
    int fd = client->segment.fd;
    int status = client->death.wait_status;
    set_state(node, NODE_DECIDING);
    node->deadline_ns = clock_ns(CLOCK_MONOTONIC) + CHILDREN_TIMEOUT_NS;
    if (status == 0 || (client->death.replaced && !is_end_ignored) ||
        !READ_HEADER_FIELD(fd, exited, exited) || !READ_HEADER_FIELD(fd, exit_code, exit_code) ||
        !READ_HEADER_FIELD(fd, ended, ended) ||
        !READ_HEADER_FIELD(fd, exception_sequence, exception))
        return;
    int signal = status > 0 && WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (signal == SIGINT || signal == SIGPIPE || signal == SIGHUP)
        return;
    node->end.signal = signal;
    node->end.exit_code = signal       ? EXIT_BY_SIGNAL + signal
                          : status > 0 ? WEXITSTATUS(status)
                          : exited     ? exit_code & 0xff
                                       : 0;
    node->end.ended_ns = exited && !signal ? ended.realtime_ns : client->death.realtime_ns;
    node->end.is_terminated = signal && is_end_ignored;
    node->is_provisional = node->is_helper && !exception && (is_end_ignored || !signal);
    incident_id(node->incident, client->segment.id, exception);
}

void process_tree_on_free(struct client *client) {
    struct process_node *node = client->node;
    if (node)
        node->client = NULL;
    if (node && !has_failed(node))
        node_free(node);
}

bool process_tree_is_deciding(const struct client *client) {
    return client->node && client->node->state == NODE_DECIDING;
}

bool process_tree_holds(const struct client *client) {
    return process_tree_is_deciding(client) || (client->node && client->node->is_provisional);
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
                   node->end.signal == SIGTERM && clock_ns(CLOCK_MONOTONIC) < node->deadline_ns);
    }
    return awaits;
}

static struct process_node *find_cause(const struct process_node *node) {
    struct process_node *cause = NULL;
    struct process_node *child;
    LIST_FOREACH (child, &node->children, sibling) {
        if (has_failed(child) &&
            failure_is_passed_up(&node->end, &child->end, node->last_child_started_ns) &&
            (!cause || failure_explains_more(&node->end, &child->end, &cause->end)))
            cause = child;
    }
    return cause;
}

static void save_chain(struct process_node *node) {
    for (; node && node->is_provisional; node = LIST_FIRST(&node->children)) {
        node->client->death.replaced = false;
        node->client->death.is_passed_up = true;
        tasks_add_final(node->client);
    }
}

/* The briefest goes, since the work itself may be followed by many commands that fail. */
static void bound_failed_children(const struct process_node *newest) {
    struct process_node *briefest = NULL;
    size_t count = 0;
    struct process_node *each;
    LIST_FOREACH (each, &newest->parent->children, sibling) {
        if (!has_failed(each) || each == newest)
            continue;
        count++;
        if (!briefest || each->end.ended_ns - each->end.started_ns <=
                             briefest->end.ended_ns - briefest->end.started_ns)
            briefest = each;
    }
    if (count >= FAILED_CHILDREN_MAX)
        node_free(briefest);
}

static void keep_for_parent(struct process_node *node) {
    struct stat status = {0};
    if (node->is_provisional)
        fstat(node->client->segment.fd, &status);
    uint64_t size = (uint64_t)status.st_blocks * 512;
    node->size = size > HELD_SIZE_LEAST ? size : HELD_SIZE_LEAST;
    node->user->held_size += node->size;
    node->deadline_ns = clock_ns(CLOCK_MONOTONIC) + failure_lifetime_ns(&node->end);
    set_state(node, NODE_FAILED);
    bound_failed_children(node);
}

static void decide(struct process_node *node) {
    struct process_node *cause = node->end.exit_code ? find_cause(node) : NULL;
    drop_children_but(node, cause);
    if (cause) {
        node->client->failed_child = (struct failed_child){
            .pid = cause->pid, .exit_code = cause->end.exit_code, .signal = cause->end.signal};
        memcpy(node->client->failed_child.incident, cause->incident, sizeof cause->incident);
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
            client_catch_up(child->client);
    }
}

/* True if it has decided any, for which their parents may have waited. */
static bool decide_some(struct collector *collector) {
    bool has_changed = false;
    for (struct process_node *node = TAILQ_FIRST(&collector->ended_nodes), *next; node;
         node = next) {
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

void process_tree_advance(struct collector *collector) {
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    while (decide_some(collector))
        continue;
    int64_t wake_ns = INT64_MAX;
    FOREACH_SAFE(node, TAILQ_FIRST(&collector->failed_nodes), TAILQ_NEXT) {
        bool is_over_limit = following && node->user->held_size > HELD_SIZE_MAX;
        if (is_over_limit || (now_ns >= node->deadline_ns && node->parent->state == NODE_RUNNING))
            node_free(node);
        else if (node->deadline_ns > now_ns && node->deadline_ns < wake_ns)
            wake_ns = node->deadline_ns;
    }
    const struct process_node *node;
    TAILQ_FOREACH (node, &collector->ended_nodes, link) {
        if (node->deadline_ns > now_ns && node->deadline_ns < wake_ns)
            wake_ns = node->deadline_ns;
    }
    if (wake_ns != INT64_MAX)
        timer_wake(collector->event, &collector->tree_timer, wake_ns - now_ns);
}

void process_tree_done(struct collector *collector) {
    while (!TAILQ_EMPTY(&collector->failed_nodes))
        node_free(TAILQ_FIRST(&collector->failed_nodes));
    while (!TAILQ_EMPTY(&collector->ended_nodes))
        node_free(TAILQ_FIRST(&collector->ended_nodes));
    collector->tree_timer = sd_event_source_disable_unref(collector->tree_timer);
}
