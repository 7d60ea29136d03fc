#include "collectord/retention/scheduler.h"

#include <errno.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/event_loop.h"
#include "collectord/base/list.h"
#include "collectord/base/memory.h"
#include "collectord/retention/store_task.h"

/* To notice what others do to the store and its file system. */
#define SURVEY_INTERVAL_NS (600 * NS_PER_SECOND)
#define REREAD_INTERVAL_NS (86400 * NS_PER_SECOND)
/* A user can stop their store task, and a file server can hang. The round goes on without them. */
#define TIMEOUT_NS (5 * NS_PER_SECOND)
#define STORE_TASKS_AT_ONCE 16

enum phase {
    PHASE_IDLE,
    PHASE_SURVEY,
    PHASE_LIST,
    PHASE_PLAN,
};

struct folder {
    LIST_ENTRY(folder) link;
    struct retention_scheduler *retention;
    struct user_index *user;
    struct store_task task;
    int64_t deadline_ns; /* of its store task */
    gid_t gid;
    uint64_t other_links; /* its link count, less its incidents */
    int64_t read_at_ns;   /* 0: it is to be read again */
    bool is_surveyed;
    bool needs_listing;
    bool has_evictions;
    bool removal_failed;
    int error;
};

struct retention_scheduler {
    sd_event *event;
    const struct config *config;
    bool is_dry_run;
    eviction_handler *on_eviction;
    uint64_t eviction_counts[LIMIT_COUNT];

    struct store_index store;
    LIST_HEAD(, folder) folders;
    struct store_task survey;
    int survey_error;

    int64_t timeout_ns;
    enum phase phase;
    int64_t phase_ends_ns;
    int64_t next_round_ns;
    int64_t next_retry_ns; /* of the folders that failed */
    uint64_t wanted_round;
    uint64_t begun_round;
    uint64_t planned_round;
    uint64_t finished_round;
    struct timer timer;
    int64_t timer_due_ns;
};

static int64_t now_ns(void) {
    return clock_ns(CLOCK_MONOTONIC);
}

static void enter(struct retention_scheduler *retention, enum phase phase, int64_t duration_ns) {
    retention->phase = phase;
    retention->phase_ends_ns = now_ns() + duration_ns;
}

static void clear_evictions(struct folder *folder) {
    for (size_t i = 0; i < folder->user->count; i++)
        folder->user->entries[i].evicted_for = LIMIT_NONE;
    folder->has_evictions = false;
}

/* From here on, the store shows every entry that is not promised. */
static void clear_recent(struct folder *folder) {
    for (size_t i = 0; i < folder->user->count; i++)
        folder->user->entries[i].recent = false;
}

static void retry_if_failed(struct folder *folder) {
    folder->needs_listing |= folder->error != 0;
    folder->user->stuck = false;
}

static void note_error(struct folder *folder, int error) {
    /* A folder that can be listed may still be read-only. */
    if (!error && folder->removal_failed && folder->task.kind == STORE_TASK_LIST)
        return;
    folder->removal_failed = error && folder->task.kind == STORE_TASK_REMOVE;
    if (error && error != folder->error)
        complain("uid %u: cannot %s incidents in %s: %s", folder->user->uid,
                 folder->task.kind == STORE_TASK_REMOVE ? "delete" : "read the",
                 folder->retention->config->dir, store_error_text(error));
    folder->error = error;
    folder->user->stuck = error;
    if (error)
        clear_evictions(folder);
}

static void announce_eviction(struct retention_scheduler *retention, uid_t uid,
                              const struct removal *removal) {
    retention->eviction_counts[removal->limit]++;
    if (retention->on_eviction)
        retention->on_eviction(uid, &removal->info, removal->limit);
    else
        inform("deleted incident %s of uid %u, for %s", removal->info.id, uid,
               limit_names[removal->limit]);
}

static void take_removals(struct folder *folder, const struct removal *removals, size_t count,
                          uint64_t released_bytes) {
    struct retention_scheduler *retention = folder->retention;
    uint64_t deleted_bytes = 0;
    for (const struct removal *removal = removals; removal < removals + count; removal++) {
        struct entry *entry = user_index_find(folder->user, &removal->info);
        if (!entry || !removal->limit || removal->limit >= LIMIT_COUNT)
            continue;
        if (removal->result == 0 && removal->limit == LIMIT_FREE)
            deleted_bytes += entry->info.size;
        if (removal->result == 0)
            announce_eviction(retention, folder->user->uid, removal);
        if (removal->result == 0 || removal->result == -ENOENT) {
            store_index_note_removed(&retention->store, folder->user, entry);
        } else if (removal->result != -EROFS && removal->result != -ENOSPC &&
                   removal->result != -EDQUOT) {
            /* Any other failure may be this incident's alone, so the next one goes instead. */
            entry->info.kept = removal->result == -ENOTEMPTY ? true : KEPT_BY_FAILURE;
            entry->evicted_for = LIMIT_NONE;
            retention_ask_for_round(retention);
        }
    }
    /* Sizes are estimates, so only a large shortfall counts. */
    if (released_bytes < deleted_bytes / 2)
        retention->store.unreleased_bytes += deleted_bytes - released_bytes;
}

static void on_store_task_end(void *context, int wait_status) {
    (void)wait_status;
    struct folder *folder = context;
    auto_free void *items = NULL;
    struct store_task_answer answer = store_task_finish(&folder->task, &items);
    size_t known_count = folder->user->count;
    if (folder->task.kind == STORE_TASK_REMOVE) {
        take_removals(folder, items, answer.count, answer.free_bytes);
    } else if (!answer.error) {
        user_index_replace(folder->user, items, answer.count);
        folder->other_links = answer.links - answer.count;
    }
    note_error(folder, (int)answer.error);
    /* The plan was made without this listing. Plan again only if it found a change; otherwise
     * listings would trigger each other for ever. */
    bool found_change =
        folder->task.kind == STORE_TASK_REREAD ||
        (folder->task.kind == STORE_TASK_LIST && folder->user->count != known_count);
    if (found_change && folder->retention->phase != PHASE_LIST && !answer.error)
        retention_ask_for_round(folder->retention);
}

static struct folder *folder_of(struct retention_scheduler *retention, uid_t uid) {
    struct folder *folder;
    LIST_FOREACH (folder, &retention->folders, link) {
        if (folder->user->uid == uid)
            return folder;
    }
    folder = xmalloc(sizeof *folder);
    *folder = (struct folder){.retention = retention,
                              .user = store_index_of_user(&retention->store, uid),
                              .task.process = {.on_end = on_store_task_end, .context = folder}};
    LIST_INSERT_HEAD(&retention->folders, folder, link);
    return folder;
}

static void compare_with_survey(struct retention_scheduler *retention,
                                const struct user_folder *found) {
    struct folder *folder = folder_of(retention, found->uid);
    folder->gid = found->gid;
    folder->is_surveyed = true;
    if (now_ns() - folder->read_at_ns > REREAD_INTERVAL_NS)
        folder->read_at_ns = 0;
    /* btrfs and some others always show one link. */
    folder->needs_listing |=
        !folder->read_at_ns || found->links < 2 ||
        found->links != folder->other_links + user_index_usage(folder->user).count;
}

static void note_survey_error(struct retention_scheduler *retention, int error) {
    if (error && error != retention->survey_error)
        complain("cannot read the store %s, so its limits are not enforced: %s",
                 retention->config->dir, strerror(-error));
    retention->survey_error = error;
}

static void on_survey_end(void *context, int wait_status) {
    (void)wait_status;
    struct retention_scheduler *retention = context;
    auto_free void *items = NULL;
    struct store_task_answer answer = store_task_finish(&retention->survey, &items);
    note_survey_error(retention, (int)answer.error);
    retention->store.free_bytes = answer.free_bytes;
    if (answer.free_bytes >= retention->config->keep_free && !answer.error)
        retention->store.unreleased_bytes = 0;
    struct folder *folder;
    LIST_FOREACH (folder, &retention->folders, link) {
        folder->is_surveyed = false;
    }
    for (size_t i = 0; i < answer.count; i++)
        compare_with_survey(retention, (struct user_folder *)items + i);
    LIST_FOREACH (folder, &retention->folders, link) {
        if (folder->is_surveyed || answer.error)
            continue;
        /* What was stored after the survey had looked is found by the next one. */
        user_index_replace(folder->user, NULL, 0);
        folder->needs_listing = false;
        folder->read_at_ns = 0;
        folder->removal_failed = false;
        note_error(folder, 0);
    }
    enter(retention, PHASE_LIST, 0);
}

static void begin_round(struct retention_scheduler *retention) {
    bool retries = now_ns() >= retention->next_retry_ns;
    if (retries)
        retention->next_retry_ns = now_ns() + SURVEY_INTERVAL_NS;
    struct folder *folder;
    LIST_FOREACH (folder, &retention->folders, link) {
        if (retries)
            retry_if_failed(folder);
        if (!folder->task.process.pid && !retention->survey.process.pid)
            clear_recent(folder);
    }
    retention->begun_round = retention->wanted_round;
    enter(retention, PHASE_SURVEY, retention->timeout_ns);
    /* A survey that hangs is not joined by a second. */
    int result =
        retention->survey.process.pid
            ? -ETIMEDOUT
            : store_task_start(&retention->survey, retention->event, retention->config, NULL, 0);
    if (result < 0) {
        note_survey_error(retention, result);
        enter(retention, PHASE_PLAN, 0);
    }
}

static bool is_awaited(const struct folder *folder) {
    return folder->task.process.pid && now_ns() < folder->deadline_ns;
}

static size_t count_awaited(const struct retention_scheduler *retention) {
    size_t count = 0;
    const struct folder *folder;
    LIST_FOREACH (folder, &retention->folders, link) {
        count += is_awaited(folder);
    }
    return count;
}

static void start_in_folder(struct folder *folder, enum store_task_kind kind) {
    const struct retention_scheduler *retention = folder->retention;
    folder->task.kind = kind;
    folder->deadline_ns = now_ns() + retention->timeout_ns;
    int result = store_task_start(&folder->task, retention->event, retention->config, folder->user,
                                  folder->gid);
    if (result < 0)
        note_error(folder, result);
}

static void start_listing(struct folder *folder) {
    clear_recent(folder);
    start_in_folder(folder, folder->read_at_ns ? STORE_TASK_LIST : STORE_TASK_REREAD);
    folder->needs_listing = false;
    if (!folder->read_at_ns)
        folder->read_at_ns = now_ns();
}

static void start_removal(struct folder *folder) {
    const struct user_index *user = folder->user;
    size_t at = 0;
    while (at < user->count && !user->entries[at].evicted_for)
        at++;
    folder->has_evictions = at < user->count;
    if (folder->has_evictions)
        start_in_folder(folder, STORE_TASK_REMOVE);
}

static void start_store_tasks(struct retention_scheduler *retention) {
    size_t running = count_awaited(retention);
    struct folder *folder;
    LIST_FOREACH (folder, &retention->folders, link) {
        if (folder->task.process.pid || running >= STORE_TASKS_AT_ONCE)
            continue;
        if (retention->phase == PHASE_LIST && folder->needs_listing)
            start_listing(folder);
        else if (retention->phase == PHASE_IDLE && folder->has_evictions)
            start_removal(folder);
        running += folder->task.process.pid != 0;
    }
}

static void pretend_to_remove(struct retention_scheduler *retention, struct user_index *user) {
    for (const struct entry *entry = user->entries; entry < user->entries + user->count; entry++)
        if (entry->evicted_for)
            announce_eviction(retention, user->uid,
                              &(struct removal){entry->info, entry->evicted_for, 0});
}

static void plan(struct retention_scheduler *retention) {
    const struct config *config = retention->config;
    int64_t realtime_ns = clock_ns(CLOCK_REALTIME);
    if (!retention->survey_error)
        retention_plan(&retention->store, config, realtime_ns);
    struct folder *folder;
    LIST_FOREACH (folder, &retention->folders, link) {
        folder->has_evictions = !retention->is_dry_run;
        if (retention->is_dry_run)
            pretend_to_remove(retention, folder->user);
    }
    int64_t wait_ns = retention_next_expiry_ns(&retention->store, config) - realtime_ns;
    retention->next_round_ns =
        now_ns() +
        (retention->survey_error || wait_ns > SURVEY_INTERVAL_NS ? SURVEY_INTERVAL_NS : wait_ns);
    retention->planned_round = retention->begun_round;
    enter(retention, PHASE_IDLE, 0);
}

static void arm_timer(struct retention_scheduler *retention) {
    int64_t at_ns = retention->phase == PHASE_LIST ? INT64_MAX : retention->phase_ends_ns;
    if (retention->phase == PHASE_IDLE)
        at_ns = count_awaited(retention)                           ? INT64_MAX
                : retention->wanted_round > retention->begun_round ? now_ns()
                                                                   : retention->next_round_ns;
    const struct folder *folder;
    LIST_FOREACH (folder, &retention->folders, link) {
        if (is_awaited(folder) && folder->deadline_ns < at_ns)
            at_ns = folder->deadline_ns;
    }
    if (at_ns == retention->timer_due_ns && at_ns > now_ns())
        return;
    retention->timer_due_ns = at_ns;
    /* With no time to wait for, the last store task has just outlasted its timeout. */
    timer_wake(retention->event, &retention->timer, at_ns == INT64_MAX ? 0 : at_ns - now_ns());
}

void retention_advance(struct retention_scheduler *retention) {
    if (!retention)
        return;
    if (retention->phase == PHASE_SURVEY && now_ns() >= retention->phase_ends_ns) {
        note_survey_error(retention, -ETIMEDOUT);
        enter(retention, PHASE_PLAN, 0);
    }
    start_store_tasks(retention);
    if (retention->phase == PHASE_LIST && !count_awaited(retention))
        enter(retention, PHASE_PLAN, 0);
    if (retention->phase == PHASE_PLAN) {
        plan(retention);
        start_store_tasks(retention);
    }
    if (retention->phase == PHASE_IDLE && !count_awaited(retention)) {
        retention->finished_round = retention->planned_round;
        if (now_ns() >= retention->next_round_ns)
            retention_ask_for_round(retention);
        if (retention->wanted_round > retention->begun_round)
            begin_round(retention);
    }
    arm_timer(retention);
}

struct retention_scheduler *retention_new(sd_event *event, const struct config *config) {
    struct retention_scheduler *retention = xmalloc(sizeof *retention);
    *retention = (struct retention_scheduler){
        .event = event,
        .config = config,
        .timeout_ns = TIMEOUT_NS,
        .survey = {.process = {.on_end = on_survey_end, .context = retention},
                   .kind = STORE_TASK_SURVEY}};
    store_index_init(&retention->store);
    retention_ask_for_round(retention);
    return retention;
}

void retention_free(struct retention_scheduler *retention) {
    if (!retention)
        return;
    FOREACH_SAFE(folder, LIST_FIRST(&retention->folders), LIST_NEXT) {
        store_task_done(&folder->task);
        free(folder);
    }
    store_task_done(&retention->survey);
    timer_cancel(&retention->timer);
    store_index_done(&retention->store);
    free(retention);
}

uint64_t retention_ask_for_round(struct retention_scheduler *retention) {
    if (!retention)
        return 0;
    retention->wanted_round = retention->begun_round + 1;
    arm_timer(retention);
    return retention->wanted_round;
}

uint64_t retention_ask_for_reread(struct retention_scheduler *retention, uid_t uid) {
    if (!retention)
        return 0;
    struct folder *folder;
    LIST_FOREACH (folder, &retention->folders, link) {
        if (uid != 0 && uid != folder->user->uid)
            continue;
        folder->read_at_ns = 0;
        clear_evictions(folder);
    }
    return retention_ask_for_round(retention);
}

uint64_t retention_last_ticket(const struct retention_scheduler *retention) {
    return retention ? retention->wanted_round : 0;
}

bool retention_has_planned(const struct retention_scheduler *retention, uint64_t ticket) {
    return !retention || retention->planned_round >= ticket;
}

bool retention_has_finished(const struct retention_scheduler *retention, uint64_t ticket) {
    return !retention || retention->finished_round >= ticket;
}

enum limit retention_promise(struct retention_scheduler *retention, uid_t uid,
                             const struct incident_info *info) {
    if (!retention)
        return LIMIT_NONE;
    struct user_index *user = folder_of(retention, uid)->user;
    enum limit obstacle = retention_obstacle(&retention->store, retention->config, user, info);
    if (!obstacle)
        user_index_add(user, info)->promised = true;
    return obstacle;
}

void retention_settle(struct retention_scheduler *retention, uid_t uid,
                      const struct incident_info *info, bool stored) {
    struct folder *folder = retention ? folder_of(retention, uid) : NULL;
    struct entry *entry = folder ? user_index_find(folder->user, info) : NULL;
    if (entry && stored) {
        store_index_note_stored(&retention->store, folder->user, entry);
        /* A folder that takes incidents must give them up too, or no limit would hold there. */
        retry_if_failed(folder);
    } else if (entry) {
        user_index_drop(folder->user, entry);
    }
}

const struct store_index *retention_store_index(const struct retention_scheduler *retention) {
    static const struct store_index empty = {.free_bytes = UINT64_MAX};
    return retention ? &retention->store : &empty;
}

uint64_t retention_eviction_count(const struct retention_scheduler *retention, enum limit limit) {
    return retention ? retention->eviction_counts[limit] : 0;
}

int retention_error(const struct retention_scheduler *retention) {
    if (!retention)
        return 0;
    const struct folder *folder;
    LIST_FOREACH (folder, &retention->folders, link) {
        if (folder->error)
            return folder->error;
    }
    return retention->survey_error;
}

int retention_prune(const struct config *config, bool is_dry_run, eviction_handler *on_eviction) {
    /* SIGINT and SIGTERM end us at once: whoever sends them wants no more deleted. */
    sigset_t none;
    sigemptyset(&none);
    __attribute__((cleanup(sd_event_unrefp))) sd_event *event = NULL;
    int result = event_loop_new(&event, none);
    if (result < 0) {
        complain("cannot start: %s", strerror(-result));
        return result;
    }
    struct retention_scheduler *retention = retention_new(event, config);
    retention->is_dry_run = is_dry_run;
    retention->on_eviction = on_eviction;
    /* No client waits for this loop, so a slow store gets all its time. */
    retention->timeout_ns += (int64_t)config->store_timeout_ms * NS_PER_MS;
    do
        retention_advance(retention);
    while (retention->finished_round < retention->wanted_round &&
           (result = event_loop_run_once(event)) >= 0);
    result = result < 0 ? result : retention_error(retention);
    retention_free(retention);
    return result;
}
