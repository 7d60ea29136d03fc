#include "collectord/retention/keeper.h"

#include <errno.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/memory.h"
#include "collectord/daemon/state.h"
#include "collectord/retention/errand.h"

/* For what others do to the store and its file system. */
#define SURVEY_INTERVAL_NS (600 * NS_PER_SECOND)
#define REREAD_INTERVAL_NS (86400 * NS_PER_SECOND)
/* A user can stop their own errand, and a file server can hang. The round goes on without them. */
#define PATIENCE_NS (5 * NS_PER_SECOND)
#define ERRANDS_AT_ONCE 16

enum phase {
    PHASE_IDLE,
    PHASE_SURVEY,
    PHASE_LIST,
    PHASE_PLAN,
};

struct folder {
    LIST_ENTRY(folder) link;
    struct keeper *keeper;
    struct holder *holder;
    struct errand errand;
    int64_t patience_ends_ns; /* with its errand */
    gid_t gid;
    uint64_t other_links; /* its link count, less its incidents */
    int64_t read_at_ns;   /* 0: it is to be read again */
    bool is_surveyed;
    bool needs_listing;
    bool has_doomed;
    bool removal_failed;
    int error;
};

struct keeper {
    struct collector *collector;
    struct ledger ledger;
    LIST_HEAD(, folder) folders;
    struct errand survey;
    int survey_error;

    int64_t patience_ns;
    enum phase phase;
    int64_t phase_ends_ns;
    int64_t next_round_ns;
    int64_t next_retry_ns; /* of the folders that failed */
    uint64_t wanted_round;
    uint64_t begun_round;
    uint64_t planned_round;
    uint64_t finished_round;
    sd_event_source *timer;
    int64_t timer_due_ns;
};

static int64_t now_ns(void) {
    return clock_ns(CLOCK_MONOTONIC);
}

static void enter(struct keeper *keeper, enum phase phase, int64_t duration_ns) {
    keeper->phase = phase;
    keeper->phase_ends_ns = now_ns() + duration_ns;
}

static void clear_dooms(struct folder *folder) {
    for (size_t i = 0; i < folder->holder->count; i++)
        folder->holder->entries[i].doomed_by = LIMIT_NONE;
    folder->has_doomed = false;
}

/* From here on, the store shows every entry that is not promised. */
static void clear_recent(struct folder *folder) {
    for (size_t i = 0; i < folder->holder->count; i++)
        folder->holder->entries[i].recent = false;
}

static void retry_if_failed(struct folder *folder) {
    folder->needs_listing |= folder->error != 0;
    folder->holder->stuck = false;
}

static void note_error(struct folder *folder, int error) {
    /* A folder that can be listed may still be read-only. */
    if (!error && folder->removal_failed && folder->errand.kind == ERRAND_LIST)
        return;
    folder->removal_failed = error && folder->errand.kind == ERRAND_REMOVE;
    if (error && error != folder->error)
        complain("uid %u: cannot %s incidents in %s: %s", folder->holder->uid,
                 folder->errand.kind == ERRAND_REMOVE ? "delete" : "read the",
                 folder->keeper->collector->config->dir, store_error_text(error));
    folder->error = error;
    folder->holder->stuck = error;
    if (error)
        clear_dooms(folder);
}

static void announce_eviction(const struct keeper *keeper, uid_t uid,
                              const struct removal *removal) {
    struct collector *collector = keeper->collector;
    collector->counters.evicted[removal->limit]++;
    if (collector->options->on_eviction)
        collector->options->on_eviction(uid, &removal->holding, removal->limit);
    else
        inform("deleted incident %s of uid %u, for %s", removal->holding.id, uid,
               limit_names[removal->limit]);
}

static void take_removals(struct folder *folder, const struct removal *removals, size_t count,
                          uint64_t released_bytes) {
    struct keeper *keeper = folder->keeper;
    uint64_t deleted_bytes = 0;
    for (const struct removal *removal = removals; removal < removals + count; removal++) {
        struct entry *entry = holder_find(folder->holder, &removal->holding);
        if (!entry || !removal->limit || removal->limit >= LIMIT_COUNT)
            continue;
        if (removal->result == 0 && removal->limit == LIMIT_FREE)
            deleted_bytes += entry->holding.size;
        if (removal->result == 0)
            announce_eviction(keeper, folder->holder->uid, removal);
        if (removal->result == 0 || removal->result == -ENOENT) {
            ledger_note_removed(&keeper->ledger, folder->holder, entry);
        } else if (removal->result != -EROFS && removal->result != -ENOSPC &&
                   removal->result != -EDQUOT) {
            /* Any other failure may be this incident's alone, so the next one goes instead. */
            entry->holding.kept = removal->result == -ENOTEMPTY ? true : KEPT_BY_FAILURE;
            entry->doomed_by = LIMIT_NONE;
            keeper_ask_for_round(keeper);
        }
    }
    /* Sizes are estimates, so only a large shortfall counts. */
    if (released_bytes < deleted_bytes / 2)
        keeper->ledger.unreleased_bytes += deleted_bytes - released_bytes;
}

static void on_errand_end(void *context, int wait_status) {
    (void)wait_status;
    struct folder *folder = context;
    auto_free void *items = NULL;
    struct errand_answer answer = errand_finish(&folder->errand, &items);
    size_t known_count = folder->holder->count;
    if (folder->errand.kind == ERRAND_REMOVE) {
        take_removals(folder, items, answer.count, answer.free_bytes);
    } else if (!answer.error) {
        holder_replace(folder->holder, items, answer.count);
        folder->other_links = answer.links - answer.count;
    }
    note_error(folder, (int)answer.error);
    /* The plan was made without this answer. A round for no news could list it again, for ever. */
    bool is_news = folder->errand.kind == ERRAND_REREAD ||
                   (folder->errand.kind == ERRAND_LIST && folder->holder->count != known_count);
    if (is_news && folder->keeper->phase != PHASE_LIST && !answer.error)
        keeper_ask_for_round(folder->keeper);
}

static struct folder *folder_of(struct keeper *keeper, uid_t uid) {
    struct folder *folder;
    LIST_FOREACH (folder, &keeper->folders, link) {
        if (folder->holder->uid == uid)
            return folder;
    }
    folder = xmalloc(sizeof *folder);
    *folder = (struct folder){.keeper = keeper,
                              .holder = ledger_holder(&keeper->ledger, uid),
                              .errand.process = {.on_end = on_errand_end, .context = folder}};
    LIST_INSERT_HEAD(&keeper->folders, folder, link);
    return folder;
}

static void compare_with_survey(struct keeper *keeper, const struct user_folder *found) {
    struct folder *folder = folder_of(keeper, found->uid);
    folder->gid = found->gid;
    folder->is_surveyed = true;
    if (now_ns() - folder->read_at_ns > REREAD_INTERVAL_NS)
        folder->read_at_ns = 0;
    /* btrfs and some others always show one link. */
    folder->needs_listing |=
        !folder->read_at_ns || found->links < 2 ||
        found->links != folder->other_links + holder_usage(folder->holder).count;
}

static void note_survey_error(struct keeper *keeper, int error) {
    if (error && error != keeper->survey_error)
        complain("cannot read the store %s, so its limits are not enforced: %s",
                 keeper->collector->config->dir, strerror(-error));
    keeper->survey_error = error;
}

static void on_survey_end(void *context, int wait_status) {
    (void)wait_status;
    struct keeper *keeper = context;
    auto_free void *items = NULL;
    struct errand_answer answer = errand_finish(&keeper->survey, &items);
    note_survey_error(keeper, (int)answer.error);
    keeper->ledger.free_bytes = answer.free_bytes;
    if (answer.free_bytes >= keeper->collector->config->keep_free && !answer.error)
        keeper->ledger.unreleased_bytes = 0;
    struct folder *folder;
    LIST_FOREACH (folder, &keeper->folders, link) {
        folder->is_surveyed = false;
    }
    for (size_t i = 0; i < answer.count; i++)
        compare_with_survey(keeper, (struct user_folder *)items + i);
    LIST_FOREACH (folder, &keeper->folders, link) {
        if (folder->is_surveyed || answer.error)
            continue;
        /* What was stored after the survey had looked is found by the next one. */
        holder_replace(folder->holder, NULL, 0);
        folder->needs_listing = false;
        folder->read_at_ns = 0;
        folder->removal_failed = false;
        note_error(folder, 0);
    }
    enter(keeper, PHASE_LIST, 0);
}

static void begin_round(struct keeper *keeper) {
    bool retries = now_ns() >= keeper->next_retry_ns;
    if (retries)
        keeper->next_retry_ns = now_ns() + SURVEY_INTERVAL_NS;
    struct folder *folder;
    LIST_FOREACH (folder, &keeper->folders, link) {
        if (retries)
            retry_if_failed(folder);
        if (!folder->errand.process.pid && !keeper->survey.process.pid)
            clear_recent(folder);
    }
    keeper->begun_round = keeper->wanted_round;
    enter(keeper, PHASE_SURVEY, keeper->patience_ns);
    /* One that hangs is not joined by another. */
    int result = keeper->survey.process.pid
                     ? -ETIMEDOUT
                     : errand_start(&keeper->survey, keeper->collector->event,
                                    keeper->collector->config, NULL, 0);
    if (result < 0) {
        note_survey_error(keeper, result);
        enter(keeper, PHASE_PLAN, 0);
    }
}

static bool is_awaited(const struct folder *folder) {
    return folder->errand.process.pid && now_ns() < folder->patience_ends_ns;
}

static size_t count_awaited(const struct keeper *keeper) {
    size_t count = 0;
    const struct folder *folder;
    LIST_FOREACH (folder, &keeper->folders, link) {
        count += is_awaited(folder);
    }
    return count;
}

static void send_on(struct folder *folder, enum errand_kind kind) {
    const struct collector *collector = folder->keeper->collector;
    folder->errand.kind = kind;
    folder->patience_ends_ns = now_ns() + folder->keeper->patience_ns;
    int result = errand_start(&folder->errand, collector->event, collector->config, folder->holder,
                              folder->gid);
    if (result < 0)
        note_error(folder, result);
}

static void send_to_list(struct folder *folder) {
    clear_recent(folder);
    send_on(folder, folder->read_at_ns ? ERRAND_LIST : ERRAND_REREAD);
    folder->needs_listing = false;
    if (!folder->read_at_ns)
        folder->read_at_ns = now_ns();
}

static void send_to_remove(struct folder *folder) {
    const struct holder *holder = folder->holder;
    size_t at = 0;
    while (at < holder->count && !holder->entries[at].doomed_by)
        at++;
    folder->has_doomed = at < holder->count;
    if (folder->has_doomed)
        send_on(folder, ERRAND_REMOVE);
}

static void start_errands(struct keeper *keeper) {
    size_t running = count_awaited(keeper);
    struct folder *folder;
    LIST_FOREACH (folder, &keeper->folders, link) {
        if (folder->errand.process.pid || running >= ERRANDS_AT_ONCE)
            continue;
        if (keeper->phase == PHASE_LIST && folder->needs_listing)
            send_to_list(folder);
        else if (keeper->phase == PHASE_IDLE && folder->has_doomed)
            send_to_remove(folder);
        running += folder->errand.process.pid != 0;
    }
}

static void pretend_to_remove(struct keeper *keeper, struct holder *holder) {
    for (const struct entry *entry = holder->entries; entry < holder->entries + holder->count;
         entry++)
        if (entry->doomed_by)
            announce_eviction(keeper, holder->uid,
                              &(struct removal){entry->holding, entry->doomed_by, 0});
}

static void plan(struct keeper *keeper) {
    const struct config *config = keeper->collector->config;
    int64_t realtime_ns = clock_ns(CLOCK_REALTIME);
    if (!keeper->survey_error)
        retention_plan(&keeper->ledger, config, realtime_ns);
    bool is_dry_run = keeper->collector->options->is_dry_run;
    struct folder *folder;
    LIST_FOREACH (folder, &keeper->folders, link) {
        folder->has_doomed = !is_dry_run;
        if (is_dry_run)
            pretend_to_remove(keeper, folder->holder);
    }
    int64_t wait_ns = retention_next_expiry_ns(&keeper->ledger, config) - realtime_ns;
    keeper->next_round_ns =
        now_ns() +
        (keeper->survey_error || wait_ns > SURVEY_INTERVAL_NS ? SURVEY_INTERVAL_NS : wait_ns);
    keeper->planned_round = keeper->begun_round;
    enter(keeper, PHASE_IDLE, 0);
}

static void arm_timer(struct keeper *keeper) {
    int64_t at_ns = keeper->phase == PHASE_LIST ? INT64_MAX : keeper->phase_ends_ns;
    if (keeper->phase == PHASE_IDLE)
        at_ns = count_awaited(keeper)                        ? INT64_MAX
                : keeper->wanted_round > keeper->begun_round ? now_ns()
                                                             : keeper->next_round_ns;
    const struct folder *folder;
    LIST_FOREACH (folder, &keeper->folders, link) {
        if (is_awaited(folder) && folder->patience_ends_ns < at_ns)
            at_ns = folder->patience_ends_ns;
    }
    if (at_ns == keeper->timer_due_ns && at_ns > now_ns())
        return;
    keeper->timer_due_ns = at_ns;
    /* With no time to wait for, the last errand has just outlasted our patience. */
    timer_wake(keeper->collector->event, &keeper->timer, at_ns == INT64_MAX ? 0 : at_ns - now_ns());
}

void keeper_advance(struct keeper *keeper) {
    if (!keeper)
        return;
    if (keeper->phase == PHASE_SURVEY && now_ns() >= keeper->phase_ends_ns) {
        note_survey_error(keeper, -ETIMEDOUT);
        enter(keeper, PHASE_PLAN, 0);
    }
    start_errands(keeper);
    if (keeper->phase == PHASE_LIST && !count_awaited(keeper))
        enter(keeper, PHASE_PLAN, 0);
    if (keeper->phase == PHASE_PLAN) {
        plan(keeper);
        start_errands(keeper);
    }
    if (keeper->phase == PHASE_IDLE && !count_awaited(keeper)) {
        keeper->finished_round = keeper->planned_round;
        if (now_ns() >= keeper->next_round_ns)
            keeper_ask_for_round(keeper);
        if (keeper->wanted_round > keeper->begun_round)
            begin_round(keeper);
    }
    arm_timer(keeper);
}

struct keeper *keeper_new(struct collector *collector) {
    struct keeper *keeper = xmalloc(sizeof *keeper);
    *keeper = (struct keeper){
        .collector = collector,
        .survey = {.process = {.on_end = on_survey_end, .context = keeper}, .kind = ERRAND_SURVEY}};
    ledger_init(&keeper->ledger);
    /* `afterlog prune` has nothing else to attend to. */
    keeper->patience_ns =
        PATIENCE_NS +
        (collector->options->prunes ? (int64_t)collector->config->store_timeout_ms * NS_PER_MS : 0);
    return keeper;
}

void keeper_free(struct keeper *keeper) {
    if (!keeper)
        return;
    FOREACH_SAFE(folder, LIST_FIRST(&keeper->folders), LIST_NEXT) {
        errand_done(&folder->errand);
        free(folder);
    }
    errand_done(&keeper->survey);
    sd_event_source_disable_unref(keeper->timer);
    ledger_done(&keeper->ledger);
    free(keeper);
}

uint64_t keeper_ask_for_round(struct keeper *keeper) {
    if (!keeper)
        return 0;
    keeper->wanted_round = keeper->begun_round + 1;
    arm_timer(keeper);
    return keeper->wanted_round;
}

uint64_t keeper_ask_for_reread(struct keeper *keeper, uid_t uid) {
    if (!keeper)
        return 0;
    struct folder *folder;
    LIST_FOREACH (folder, &keeper->folders, link) {
        if (uid != 0 && uid != folder->holder->uid)
            continue;
        folder->read_at_ns = 0;
        clear_dooms(folder);
    }
    return keeper_ask_for_round(keeper);
}

uint64_t keeper_last_ticket(const struct keeper *keeper) {
    return keeper ? keeper->wanted_round : 0;
}

bool keeper_has_planned(const struct keeper *keeper, uint64_t ticket) {
    return !keeper || keeper->planned_round >= ticket;
}

bool keeper_has_finished(const struct keeper *keeper, uint64_t ticket) {
    return !keeper || keeper->finished_round >= ticket;
}

enum limit keeper_promise(struct keeper *keeper, uid_t uid, const struct holding *holding) {
    if (!keeper)
        return LIMIT_NONE;
    struct holder *holder = folder_of(keeper, uid)->holder;
    enum limit obstacle =
        retention_obstacle(&keeper->ledger, keeper->collector->config, holder, holding);
    if (!obstacle)
        holder_add(holder, holding)->promised = true;
    return obstacle;
}

void keeper_settle(struct keeper *keeper, uid_t uid, const struct holding *holding, bool stored) {
    struct folder *folder = keeper ? folder_of(keeper, uid) : NULL;
    struct entry *entry = folder ? holder_find(folder->holder, holding) : NULL;
    if (entry && stored) {
        ledger_note_stored(&keeper->ledger, folder->holder, entry);
        /* A folder that takes incidents must give them up too, or no limit would hold there. */
        retry_if_failed(folder);
    } else if (entry) {
        holder_drop(folder->holder, entry);
    }
}

const struct ledger *keeper_ledger(const struct keeper *keeper) {
    static const struct ledger empty = {.free_bytes = UINT64_MAX};
    return keeper ? &keeper->ledger : &empty;
}

int keeper_error(const struct keeper *keeper) {
    if (!keeper)
        return 0;
    const struct folder *folder;
    LIST_FOREACH (folder, &keeper->folders, link) {
        if (folder->error)
            return folder->error;
    }
    return keeper->survey_error;
}
