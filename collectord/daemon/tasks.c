#include "collectord/daemon/tasks.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/daemon/accounts.h"
#include "collectord/daemon/clients/clients.h"
#include "collectord/daemon/monitors/monitors.h"
#include "collectord/daemon/supervisor.h"
#include "collectord/daemon/symbol_caches.h"
#include "shm/format/segment.h"

#define TASKS_PER_CLIENT_MAX EVIDENCE_COUNT_MAX
#define CRASHES_BEFORE_DISCARDING 3
/* How long a failing rank may be kept waiting for the children of its peers. */
#define CHILDREN_WAIT_NS (2 * NS_PER_SECOND)

enum task_kind {
    TASK_HELD,    /* evidence for which a thread waits */
    TASK_DUMP,    /* a process that has not asked to be saved */
    TASK_PENDING, /* evidence for which nothing waits */
    TASK_FINAL,   /* all that is left once the process has ended */
    TASK_PROBE,   /* only finds out when the process was last active */
};

/* It changes only in task_enter(). */
enum task_state {
    TASK_NEW, /* tasks_advance() has not seen it */
    TASK_QUEUED,
    TASK_RUNNING,
    TASK_DEFERRED, /* the store has failed it, and while that lasts the user's others go first */
};

struct task {
    TAILQ_ENTRY(task) link;
    struct client *client;
    enum task_kind kind;
    enum task_state state;
    uint64_t ticket;
    unsigned crashes;
    bool over_unsaved_size;
    bool has_spool;
    int answer_fd;
    struct dump_order dump;
    int64_t ordered_ns; /* of a dump, on CLOCK_MONOTONIC */
    probe_handler *on_probed;
    struct activity activity; /* what a probe has found */

    struct supervisor *worker; /* in TASK_RUNNING */
    struct job_cache *cache;   /* that the worker uses, or NULL */
};

static bool is_urgent(const struct task *task) {
    return task->kind == TASK_HELD || task->kind == TASK_DUMP;
}

static void task_enter(struct task *task, enum task_state state) {
    struct client *client = task->client;
    size_t *workers =
        is_urgent(task) ? &client->user->urgent_workers : &client->user->background_workers;
    if (task->state == TASK_RUNNING) {
        client->worker_count--;
        --*workers;
        job_cache_release(task->cache);
        task->cache = NULL;
        task->worker = NULL;
    }
    if (state == TASK_RUNNING) {
        client->worker_count++;
        ++*workers;
    }
    task->state = state;
}

static struct task *task_new(struct client *client, enum task_kind kind) {
    struct task *task = xmalloc(sizeof *task);
    *task = (struct task){.client = client,
                          .kind = kind,
                          .ticket = ++client->collector->last_ticket,
                          .answer_fd = -1};
    TAILQ_INSERT_TAIL(&client->collector->tasks, task, link);
    client->task_count++;
    return task;
}

static void task_answer(struct task *task, int result) {
    struct message answer = {.value = result};
    memcpy(answer.incident, task->dump.id, sizeof answer.incident);
    /* A child may have ended meanwhile, and a held end may be stored already. */
    bool is_optional = task->dump.is_of_child || task->kind == TASK_FINAL;
    if (task->answer_fd >= 0 && is_optional && (result == -ESRCH || result == -EIO))
        account_drop_answer(task->client->user, task->answer_fd);
    else if (task->answer_fd >= 0)
        account_answer(task->client->user, task->answer_fd, answer);
    task->answer_fd = -1;
}

static void task_finish(struct task *task, int result) {
    struct client *client = task->client;
    task_answer(task, result);
    TAILQ_REMOVE(&client->collector->tasks, task, link);
    client->task_count--;
    if (task->kind == TASK_PROBE)
        task->on_probed(client, &task->activity);
    free(task);
    client_free_if_done(client);
}

void tasks_add_evidence(struct client *client, bool held) {
    const struct task *task;
    TAILQ_FOREACH (task, &client->collector->tasks, link) {
        /* A task that has not started will see this evidence too. */
        if (task->client == client && task->state != TASK_RUNNING && task->kind != TASK_DUMP &&
            task->kind != TASK_PROBE && (!held || client->task_count >= TASKS_PER_CLIENT_MAX))
            return;
    }
    task_new(client, held ? TASK_HELD : TASK_PENDING);
}

static bool has_had_evidence(const struct client_header *header) {
    return !header->is_readable || header->last_sequence;
}

void tasks_add_if_evidence(struct client *client) {
    const struct client_header header = client_header_read(client->segment.fd);
    if (has_had_evidence(&header))
        tasks_add_evidence(client, false);
}

static struct task *add_final(struct client *client) {
    struct task *final = task_new(client, TASK_FINAL);
    /* No worker could be forked, and this process's threads may have been why. */
    if (client->user->store_error == -EAGAIN)
        account_note_store_success(client->user);
    FOREACH_SAFE(task, TAILQ_FIRST(&client->collector->tasks), TAILQ_NEXT) {
        if (task->client != client || task == final)
            continue;
        /* Whoever waits for these now waits for the final task, which does their work. */
        final->ticket = min_size(final->ticket, task->ticket);
        if (task->state != TASK_RUNNING)
            task_finish(task, -ESRCH);
    }
    return final;
}

void tasks_add_final(struct client *client) {
    add_final(client);
}

void tasks_add_held_end(struct client *client, int socket) {
    struct task *final = add_final(client);
    /* Whoever waits for the incident that has brought this one about must wait for both. */
    final->ticket = 0;
    final->answer_fd = socket >= 0 ? account_owe_answer(client->user, socket) : -1;
    incident_id(final->dump.id, client->segment.id, 0);
}

int tasks_add_order(struct client *client, const struct dump_order *order, int socket) {
    int answer_fd = -1;
    if (client->task_count >= TASKS_PER_CLIENT_MAX ||
        (socket >= 0 && (answer_fd = account_owe_answer(client->user, socket)) < 0))
        return -EBUSY;
    struct task *task = task_new(client, TASK_DUMP);
    task->answer_fd = answer_fd;
    task->dump = *order;
    task->ordered_ns = clock_ns(CLOCK_MONOTONIC);
    incident_id(task->dump.id, random_id(), 0);
    return 0;
}

int tasks_add_dump(struct client *client, enum reason reason, const char *message, int socket) {
    struct dump_order order = {.reason = reason};
    copy_string(order.message, sizeof order.message, message);
    return tasks_add_order(client, &order, socket);
}

/* Those that are clients have orders of their own. */
static void on_forks(void *context, const pid_t forks[DUMP_CHILDREN_MAX]) {
    struct task *task = context;
    struct client *client = task->client;
    size_t count = 0;
    while (count < task->dump.children_max && forks[count] > 0)
        count++;
    struct dump_order order = dump_order_for_children(task->dump, count);
    task->dump.children_max = 0;
    for (size_t i = 0; i < count && !client_has_ended(client); i++) {
        order.fork_pid = forks[i];
        if (client_find(client->collector, forks[i]) ||
            tasks_add_order(client, &order, task->answer_fd) < 0)
            continue;
        /* Whoever waits for the parent waits for these too, and no longer. */
        struct task *added = TAILQ_LAST(&client->collector->tasks, task_queue);
        added->ticket = task->ticket;
        added->ordered_ns = task->ordered_ns;
    }
}

void tasks_add_probe(struct client *client, probe_handler *on_probed) {
    task_new(client, TASK_PROBE)->on_probed = on_probed;
}

static bool is_copying(const struct collector *collector, const struct account *user, uint64_t job,
                       int64_t children_wait_ns) {
    const struct task *task;
    TAILQ_FOREACH (task, &collector->tasks, link) {
        if (task->client->user == user && task->client->header.job == job && is_urgent(task) &&
            !(task->state == TASK_RUNNING && task->worker->has_copied) &&
            (!task->dump.is_of_child || is_within(task->ordered_ns, children_wait_ns)))
            return true;
    }
    return false;
}

bool tasks_are_copying(const struct collector *collector, const struct account *user,
                       uint64_t job) {
    return is_copying(collector, user, job, CHILDREN_WAIT_NS);
}

static bool has_spooled(const struct client *client) {
    return allocated_size(client->spool_fd);
}

static bool spools_are_full(const struct collector *collector, const struct account *user) {
    uint64_t total = 0;
    const struct client *client;
    LIST_FOREACH (client, &collector->clients, link) {
        total += client->user == user ? allocated_size(client->spool_fd) : 0;
    }
    return total >= collector->config->max_unsaved_size;
}

/* The spool that a worker is to add to or take from, or -1. */
static int spool_for(const struct task *task) {
    struct client *client = task->client;
    if (is_urgent(task) && client->user->store_error &&
        spools_are_full(client->collector, client->user))
        return -1;
    if (is_urgent(task) && client->spool_fd < 0)
        client->spool_fd = memfd_create("spool", MFD_CLOEXEC);
    return client->spool_fd;
}

static bool ended_cleanly(const struct task *task) {
    const struct client *client = task->client;
    if (task->kind != TASK_FINAL)
        return false;
    const struct client_header header = client_header_read(client->segment.fd);
    return (death_is_ignored(&client->death) ||
            (client->death.wait_status == 0 && !(header.flags & SEGMENT_FLAG_TRACED) &&
             !death_deserts_peers(&client->death, header.flags, header.exited))) &&
           !has_had_evidence(&header) && !has_spooled(client);
}

static bool stores_nothing(const struct task *task) {
    return task->kind == TASK_PROBE || ended_cleanly(task);
}

static bool discards(const struct task *task) {
    return task->over_unsaved_size || task->crashes >= CRASHES_BEFORE_DISCARDING;
}

static bool waits_for_store(const struct task *task) {
    return task->client->user->store_error && !is_urgent(task) && !discards(task) &&
           !stores_nothing(task);
}

/* The oldest ends are kept, since the first failure of a job matters most. */
static void bound_unsaved(struct collector *collector, const struct account *user) {
    uint64_t total = 0;
    struct task *task;
    TAILQ_FOREACH (task, &collector->tasks, link) {
        if (task->client->user != user || task->kind != TASK_FINAL || task->over_unsaved_size ||
            stores_nothing(task))
            continue;
        uint64_t size =
            allocated_size(task->client->segment.fd) + allocated_size(task->client->spool_fd);
        task->over_unsaved_size = total + size > collector->config->max_unsaved_size;
        total += task->over_unsaved_size ? 0 : size;
    }
}

/* Tasks take turns at a store that fails, since it may be only one incident that does not fit. */
static void begin_round_if_due(const struct collector *collector, const struct account *user) {
    struct task *task;
    TAILQ_FOREACH (task, &collector->tasks, link) {
        if (task->client->user == user && task->state != TASK_DEFERRED && waits_for_store(task))
            return;
    }
    TAILQ_FOREACH (task, &collector->tasks, link) {
        if (task->client->user == user && task->state == TASK_DEFERRED)
            task_enter(task, TASK_QUEUED);
    }
}

static void count_refusal(const struct task *task, uint32_t discard) {
    enum refusal refusal = discard == DISCARD_REASON                      ? REFUSED_REASON
                           : task->over_unsaved_size                      ? REFUSED_UNSAVED
                           : discard == DISCARD_TOO_NEW || discards(task) ? REFUSED_UNREADABLE
                                                                          : REFUSED_RATE;
    /* The supervisor has counted a refusal of room. */
    if (discard != DISCARD_NONE && discard != DISCARD_NO_ROOM)
        account_count_refusal(task->client->collector, task->client->user, refusal);
}

static int answer_of(const struct outcome *outcome) {
    if (outcome->error || outcome->saved)
        return outcome->error;
    return outcome->discard == DISCARD_NONE      ? -EIO
           : outcome->discard == DISCARD_REASON  ? -ECANCELED
           : outcome->discard == DISCARD_NO_ROOM ? -ENOBUFS
                                                 : -EDQUOT;
}

static void note_store_failure(const struct task *task, int error) {
    account_note_store_failure(task->client->collector, task->client->user, error);
    bound_unsaved(task->client->collector, task->client->user);
    /* The store may fail for long, and an ended job's mounts must not stay busy. */
    if (client_has_ended(task->client))
        client_release_view(task->client);
}

static void settle(struct task *task, const struct outcome *outcome) {
    struct client *client = task->client;
    struct account *user = client->user;
    if (outcome->saved) {
        user->incident_allowance--;
        account_note_store_success(user);
    }
    count_refusal(task, outcome->discard);
    if (outcome->crashed) {
        complain("uid %u: the worker for pid %d died", user->uid, client->pid);
        client->collector->counters.worker_deaths++;
        task->crashes++;
    }
    if (outcome->error)
        note_store_failure(task, outcome->error);

    bool again = outcome->error || outcome->more ||
                 (outcome->crashed && task->crashes <= CRASHES_BEFORE_DISCARDING);
    task->activity = outcome->activity;
    if (task->kind == TASK_DUMP && outcome->error && !task->has_spool)
        account_count_refusal(client->collector, user, REFUSED_UNSAVED);
    if (task->kind == TASK_DUMP && again && has_spooled(client)) {
        task_answer(task, answer_of(outcome));
        task->kind = TASK_PENDING;
        task->dump = (struct dump_order){0};
    }
    if (!client->worker_count && !has_spooled(client))
        close_fd(&client->spool_fd);
    if (task->kind == TASK_DUMP || task->kind == TASK_PROBE || !again ||
        (client_has_ended(client) && task->kind != TASK_FINAL))
        task_finish(task, answer_of(outcome));
    else if (task->kind == TASK_HELD)
        task->kind = TASK_PENDING;
}

static void on_worker_end(void *context, const struct outcome *outcome) {
    struct task *task = context;
    auto_free struct supervisor *worker = task->worker;
    task_enter(task, outcome->error ? TASK_DEFERRED : TASK_QUEUED);
    if (outcome->saved && !task->dump.fork_pid)
        MONITORS_TELL(on_saved, task->client, worker->info.id);
    if (outcome->saved && task->kind == TASK_DUMP)
        MONITORS_TELL(on_dumped, task->client, &task->dump);
    settle(task, outcome);
}

/* A worker that is stuck on a dead file server may take long to die. */
static void on_worker_late(void *task) {
    note_store_failure(task, -ETIMEDOUT);
}

static void start(struct task *task) {
    struct client *client = task->client;
    const struct config *config = client->collector->config;
    task->cache = stores_nothing(task) ? NULL : job_cache_acquire(client);
    struct work work = {
        .config = config,
        .identity = &client->identity,
        .segment = &client->segment,
        .view = &client->view,
        .pid = client->pid,
        .spool_fd = spool_for(task),
        .death = task->kind == TASK_FINAL ? &client->death : NULL,
        .dump = task->kind == TASK_DUMP ? &task->dump : NULL,
        .only_probes = task->kind == TASK_PROBE,
        .cache = job_cache_descriptors(task->cache),
        .may_store = !stores_nothing(task) && !discards(task),
        .store_has_failed = waits_for_store(task),
        .saves_endings = !discards(task) && account_may_save(client->user, config, true),
        .saves_others = !discards(task) && account_may_save(client->user, config, false),
    };
    if (task->dump.fork_pid) {
        work.pid = task->dump.fork_pid;
        work.is_child_of_rank = true;
    } else {
        MONITORS_TELL(prepare_work, client, &work);
    }
    task->has_spool = work.spool_fd >= 0;
    task->worker = xmalloc(sizeof *task->worker);
    *task->worker = (struct supervisor){.collector = client->collector,
                                        .user = client->user,
                                        .on_end = on_worker_end,
                                        .on_late = on_worker_late,
                                        .on_forks = on_forks,
                                        .context = task};
    task_enter(task, TASK_RUNNING);
    int result = supervisor_start(task->worker, &work);
    if (result < 0)
        on_worker_end(task, &(struct outcome){.error = result});
}

static bool may_start(const struct task *task, int64_t now_ns) {
    const struct config *config = task->client->collector->config;
    const struct account *user = task->client->user;
    if (task->state == TASK_RUNNING)
        return false;
    /* Ranks come first, and a quarter of the workers is left for those that have yet to fail. */
    if (is_urgent(task) && task->dump.is_of_child)
        return 4 * user->urgent_workers < 3 * config->max_urgent_workers_per_user &&
               !is_copying(task->client->collector, user, task->client->header.job, 0);
    if (is_urgent(task))
        return user->urgent_workers < config->max_urgent_workers_per_user;
    if (task->client->worker_count || monitors_hold(task->client) == HOLD_TASKS ||
        user->background_workers >= config->max_workers_per_user)
        return false;
    if (!waits_for_store(task))
        return true;
    if (now_ns < user->retry_at_ns || user->background_workers)
        return false;
    begin_round_if_due(task->client->collector, user);
    return task->state != TASK_DEFERRED;
}

/* Most processes end well and remove their own segment, and then need no worker. */
static bool needs_no_worker(const struct task *task) {
    struct stat status;
    return !task->client->worker_count && ended_cleanly(task) &&
           fstat(task->client->segment.fd, &status) == 0 && status.st_nlink == 0;
}

void tasks_advance(struct collector *collector) {
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    int64_t retry_at_ns = INT64_MAX;
    FOREACH_SAFE(task, TAILQ_FIRST(&collector->tasks), TAILQ_NEXT) {
        const struct account *user = task->client->user;
        if (task->state == TASK_NEW && needs_no_worker(task)) {
            task_finish(task, 0);
            continue;
        }
        if (task->state == TASK_NEW) {
            if (user->store_error)
                bound_unsaved(collector, user);
            task_enter(task, TASK_QUEUED);
        }
        if (task->state == TASK_RUNNING)
            supervisor_advance(task->worker);
        if (may_start(task, now_ns))
            start(task); /* may free the task */
        if (user->store_error && user->retry_at_ns > now_ns && user->retry_at_ns < retry_at_ns)
            retry_at_ns = user->retry_at_ns;
    }
    symbol_caches_advance(collector);
    if (retry_at_ns != INT64_MAX)
        timer_wake(collector->event, &collector->retry_timer, retry_at_ns - now_ns);
}

int tasks_outstanding(const struct collector *collector, const struct account *user,
                      uint64_t ticket) {
    int result = 0;
    const struct task *task;
    TAILQ_FOREACH (task, &collector->tasks, link) {
        if ((user && task->client->user != user) || task->ticket > ticket)
            continue;
        if (task->state == TASK_RUNNING ? !task->worker->process.is_late : !waits_for_store(task))
            return -EINPROGRESS;
        result = task->client->user->store_error;
    }
    return result;
}

void tasks_done(struct collector *collector) {
    FOREACH_SAFE(task, TAILQ_FIRST(&collector->tasks), TAILQ_NEXT) {
        auto_free struct supervisor *worker = task->worker;
        if (worker)
            supervisor_done(worker);
        task_enter(task, TASK_QUEUED);
        task_finish(task, -ESHUTDOWN);
    }
    symbol_caches_advance(collector);
    timer_cancel(&collector->retry_timer);
}
