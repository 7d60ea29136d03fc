#include "collectord/analysis/waits.h"

#include <sys/param.h>

#include "collectord/analysis/endings.h"
#include "collectord/base/memory.h"

#define WAIT_MIN_NS NS_PER_SECOND
#define WAIT_MIN_AT_TIMEOUT_NS (NS_PER_SECOND / 2)
/* At a time limit. A quarter of a process's life is as long, in a job that is young. */
#define WAIT_MIN_AT_LIMIT_NS (300 * NS_PER_SECOND)
#define USUAL_WAIT_FACTOR 3

/* In a healthy job some ranks always wait, so a wait must last to count. */
struct standard {
    int64_t min_ns; /* 0: by the process's age */
    int64_t usual_factor;
};

static int64_t time_of(const struct incident_facts *facts) {
    /* What a handler of SIGTERM waits for says nothing of the time before. */
    return facts->asked_ns ?: facts->time_ns;
}

static int64_t duration_of(const struct incident_facts *facts, const struct library_call *call) {
    return MIN(call->finished_ns ?: INT64_MAX, time_of(facts)) - call->started_ns;
}

static struct standard standard_of(const struct job *job, const struct waits *waits,
                                   enum moment moment) {
    if (moment == MOMENT_END)
        return (struct standard){
            job_find_symptom(job, TROUBLE_TIMEOUT) ? WAIT_MIN_AT_TIMEOUT_NS : 0, USUAL_WAIT_FACTOR};
    /* The watch has fired for the longest, by a timeout that may be the user's own. */
    int64_t longest_ns = 0;
    for (const struct rank_waits *rank = waits->ranks; rank < waits->ranks + waits->size; rank++)
        for (size_t i = 0; rank->facts && rank->facts->reason == REASON_HANG &&
                           i < rank->facts->calls->wait_count;
             i++)
            longest_ns =
                MAX(longest_ns, duration_of(rank->facts, &rank->facts->calls->waits[i].call));
    return longest_ns ? (struct standard){MIN(longest_ns / 4 + 1, WAIT_MIN_AT_LIMIT_NS), 1}
                      : (struct standard){WAIT_MIN_NS, USUAL_WAIT_FACTOR};
}

static int64_t min_wait_ns(struct standard standard, const struct incident_facts *facts) {
    return standard.min_ns
               ?: MAX(WAIT_MIN_NS,
                      MIN(WAIT_MIN_AT_LIMIT_NS, (time_of(facts) - facts->started_ns) / 4));
}

static const struct call_facts *calls_of(const struct waits *waits, int32_t rank) {
    return rank >= 0 && waits->ranks[rank].facts ? waits->ranks[rank].facts->calls : NULL;
}

static uint64_t channel_key(const struct rank_call *call) {
    return call->library == LIBRARY_MPI ? GROUP_KEY(LIBRARY_MPI, 0) : call_group_key(call);
}

/* Finds the other end of a message, and whether that has made the matching call. */
static void match_message(const struct waits *waits, int32_t rank, struct wait *wait) {
    const struct library_call *call = &wait->call.call;
    bool sends = call->direction == DIRECTION_SENDS;
    int64_t peer = optional_or(sends ? call->to : call->from, -1);
    const struct group_count *group =
        call_facts_group(calls_of(waits, rank), call_group_key(&wait->call));
    bool is_local = wait->call.library != LIBRARY_MPI && call->communicator != WORLD_ID;
    if (is_local && peer >= 0)
        peer = wait->membership && peer <= INT32_MAX
                   ? membership_rank(wait->membership, (int32_t)peer)
                   : -1;
    wait->peer = peer >= 0 && peer < (int64_t)waits->size ? (int32_t)peer : -1;
    const struct call_facts *other = calls_of(waits, wait->peer);
    const struct channel_count *channel = call_facts_channel(
        other, channel_key(&wait->call), group && group->rank >= 0 ? group->rank : rank);
    size_t class = (size_t)call->tag.value % TAG_CLASS_COUNT;
    if (other && (channel || !other->lacks_channels))
        wait->is_unmatched =
            call->nth > (channel ? (sends ? channel->received : channel->sent)[class] : 0);
}

static struct wait wait_for(const struct waits *waits, int32_t rank, struct rank_call call,
                            int64_t ns) {
    struct wait wait = {call, memberships_find(&waits->memberships, call_group_key(&call)), ns, -1,
                        false};
    if (call.call.direction != DIRECTION_NONE) {
        match_message(waits, rank, &wait);
    } else if (wait.membership && wait.membership->last->count->sequence < call.call.sequence) {
        wait.peer = wait.membership->last->rank;
        wait.is_unmatched = true;
    }
    return wait;
}

static void add_if_unmatched(struct rank_waits *own, struct wait wait) {
    if (wait.is_unmatched)
        *array_push(own->items, own->count) = wait;
}

/* The end of a call on a GPU is not seen, but it cannot have come before the peers' calls. */
static void add_queued(struct waits *waits, int32_t rank, const struct group_count *group) {
    struct rank_waits *own = &waits->ranks[rank];
    const struct call_facts *calls = own->facts->calls;
    struct rank_call call = {group->library, {.communicator = group->id, .state = CALL_QUEUED}};
    const struct membership *membership =
        memberships_find(&waits->memberships, call_group_key(&call));
    if (!membership)
        return;
    call.call.sequence = MIN(membership->last->count->sequence + 1, group->sequence);
    add_if_unmatched(own, wait_for(waits, rank, call, own->idle_ns));
    call.call.sequence = 0;
    for (const struct channel_count *channel = calls->channels;
         channel < calls->channels + calls->channel_count; channel++)
        for (int i = 0; channel->group_key == channel_key(&call) && i < 2 * TAG_CLASS_COUNT; i++) {
            bool sends = i >= TAG_CLASS_COUNT;
            int class = i % TAG_CLASS_COUNT;
            call.call.direction = sends ? DIRECTION_SENDS : DIRECTION_RECEIVES;
            call.call.to = optional_if(sends, channel->peer);
            call.call.from = optional_if(!sends, channel->peer);
            call.call.tag = optional_if(class, class);
            call.call.nth = (sends ? channel->sent : channel->received)[class];
            add_if_unmatched(own, wait_for(waits, rank, call, own->idle_ns));
        }
}

/* A send that is not matched may still have gone, and of a call on a GPU little is known. */
static int weight(const struct wait *wait) {
    const struct library_call *call = &wait->call.call;
    return 8 * wait->is_unmatched + 4 * (call->direction != DIRECTION_SENDS) +
           2 * (wait->peer >= 0) + (call->state != CALL_QUEUED);
}

/* Of messages that are awaited together, an old one may be a standing request. */
static int compare_waits(const void *left, const void *right) {
    const struct wait *a = left;
    const struct wait *b = right;
    return COMPARE(weight(b), weight(a)) ?: COMPARE(a->call.library, b->call.library)
           ?: COMPARE(b->ns, a->ns) ?: COMPARE(a->call.call.sequence, b->call.call.sequence) ?: COMPARE(b->call.call.time_ns, a->call.call.time_ns);
}

/* A program may also poll for a message between steps of its work. */
static bool is_at_work(const struct library_call *call, const struct rank_stack *stack) {
    const char *function = stack->thread.frame_count ? stack->thread.frames[0]->function : "";
    return call->state == CALL_POLLED && !call->sequence && stack->key &&
           !stack->is_communicating && !strstr(function, "sleep") && !strstr(function, "yield");
}

static void find_waits(struct waits *waits, const struct rank *ranks, int32_t rank,
                       enum moment moment, struct standard standard) {
    struct rank_waits *own = &waits->ranks[rank];
    const struct incident_facts *facts = own->facts;
    const struct call_facts *calls = facts->calls;
    const struct rank_stack *stack = &ranks[rank].at[moment]->stack;
    int64_t min_ns = min_wait_ns(standard, facts);
    own->idle_ns = time_of(facts) - calls->progress_ns;
    own->is_idle = own->idle_ns >= min_ns;
    for (size_t i = 0; i < calls->wait_count; i++) {
        int64_t ns = duration_of(facts, &calls->waits[i].call);
        if (ns >= min_ns)
            *array_push(own->items, own->count) = wait_for(waits, rank, calls->waits[i], ns);
    }
    bool has_queued = false;
    for (size_t i = 0; own->is_idle && i < calls->group_count; i++)
        if (calls->groups[i].is_queued) {
            add_queued(waits, rank, &calls->groups[i]);
            has_queued = true;
        }
    /* It waits for its GPU, and that may wait for any call that has been queued. */
    if (has_queued && !own->count && stack->is_communicating && calls->current.call.name)
        *array_push(own->items, own->count) = wait_for(waits, rank, calls->current, own->idle_ns);
    if (own->count)
        qsort(own->items, own->count, sizeof *own->items, compare_waits);
    const struct ending *ending = &ranks[rank].ending;
    bool has_timed_out = moment == MOMENT_END && ending->suspicion == SUSPICION_SYMPTOM &&
                         ending->facts->words.signature->trouble == TROUBLE_TIMEOUT;
    own->is_elsewhere = own->count && stack->key && !stack->is_communicating && !has_timed_out;
    for (const struct wait *wait = own->items; wait < own->items + own->count; wait++) {
        enum call_state state = wait->call.call.state;
        own->is_elsewhere &= state == CALL_RUNNING || state == CALL_QUEUED;
        own->is_long |= has_timed_out || (wait->ns / standard.usual_factor > calls->usual_wait_ns &&
                                          !is_at_work(&wait->call.call, stack));
    }
    waits->has_long |= own->is_long;
    bool is_unseen = stack->is_communicating && own->is_idle && !calls->wait_count;
    own->is_unrecorded = is_unseen && !own->count;
    waits->has_unrecorded |= is_unseen;
}

struct search {
    const struct job *job;
    enum moment moment;
    struct waits *waits;
    int32_t *due; /* ranks whose waits are still to be followed */
    size_t due_count;
    int64_t *reached;     /* for each membership, the furthest collective that has been followed */
    bool few_are_unknown; /* else it is their nodes that were not saved */
    bool awaits_unknown;
    bool awaits_any; /* as in a receive from any rank */
};

static void await(struct search *search, int32_t rank) {
    struct rank_waits *own = &search->waits->ranks[rank];
    if (!search->job->ranks[rank].at[search->moment] && !search->few_are_unknown)
        return;
    if (!own->is_awaited && !own->is_long)
        *array_push(search->due, search->due_count) = rank;
    own->is_awaited = true;
}

static void await_members(struct search *search, const struct wait *wait) {
    const struct membership *membership = wait->membership;
    const struct group_count *group = membership->members->count;
    int64_t sequence = wait->call.call.sequence;
    int64_t *reached = &search->reached[membership - search->waits->memberships.items];
    if (sequence <= *reached)
        return;
    bool is_first = !*reached;
    *reached = sequence;
    for (size_t i = 0; i < membership->count; i++)
        if (membership->members[i].count->sequence < sequence)
            await(search, membership->members[i].rank);
    bool lacks_members = (int64_t)membership->count < group->size;
    bool is_everyone = (size_t)group->size == search->waits->size;
    search->awaits_unknown |= lacks_members && (is_everyone || !wait->is_unmatched);
    /* A rank that lacks the group has not come as far as making it, which NCCL's ranks do together.
     */
    for (size_t i = 0; is_first && lacks_members && is_everyone && group->library != LIBRARY_NCCL &&
                       i < search->waits->size;
         i++) {
        const struct call_facts *calls = calls_of(search->waits, (int32_t)i);
        if (!call_facts_group(calls, membership->key) && !(calls && calls->problem))
            await(search, (int32_t)i);
    }
}

static void follow(struct search *search, const struct rank_waits *own) {
    for (const struct wait *wait = own->items; wait < own->items + own->count; wait++) {
        if (wait->call.call.direction == DIRECTION_NONE && wait->membership)
            await_members(search, wait);
        /* Of the messages that one call waits for, those that are matched have likely arrived. */
        else if (wait->peer >= 0 &&
                 (!own->items->is_unmatched || weight(wait) / 4 == weight(own->items) / 4))
            await(search, wait->peer);
        search->awaits_any |= wait->peer < 0 && (wait->call.call.direction || !wait->membership);
    }
}

/* Where it is not known for whom a rank waits, only the last that does not wait can be meant. */
static void await_last_left(struct search *search) {
    struct rank_waits *last = NULL;
    size_t count = 0;
    for (size_t i = 0; i < search->waits->size; i++)
        if (!search->waits->ranks[i].count) {
            last = &search->waits->ranks[i];
            count++;
        }
    if (count == 1 && last->facts)
        last->is_awaited = true;
}

static void find_awaited(const struct job *job, enum moment moment, struct waits *waits) {
    auto_free int64_t *reached = xcalloc(waits->memberships.count + 1, sizeof *reached);
    struct search search = {job, moment, waits, .reached = reached,
                            .few_are_unknown = 3 * job_count_unknown(job, moment) <= job->size};
    for (size_t i = 0; i < waits->size; i++)
        if (waits->ranks[i].is_long)
            follow(&search, &waits->ranks[i]);
    for (size_t i = 0; i < search.due_count; i++)
        follow(&search, &waits->ranks[search.due[i]]);
    for (size_t i = 0; search.awaits_unknown && i < waits->size; i++)
        if (!job->ranks[i].at[moment])
            await(&search, (int32_t)i);
    if (search.awaits_any)
        await_last_left(&search);
    free(search.due);
}

/* A rank that was killed has no stack, and may then be shown by a child. */
static const struct incident_facts *newest_with_calls(const struct rank *rank, enum moment moment) {
    const struct incident_facts *shown = rank->at[moment];
    for (size_t i = rank->count; shown && !shown->calls && i-- > 0;)
        if (rank->incidents[i].calls && facts_is_at(&rank->incidents[i], moment) &&
            moment == MOMENT_END)
            return &rank->incidents[i];
    return shown && shown->calls ? shown : NULL;
}

struct waits *waits_new(const struct job *job, enum moment moment) {
    struct waits *waits = xcalloc(1, sizeof *waits);
    waits->ranks = xcalloc(job->size + 1, sizeof *waits->ranks);
    waits->size = job->size;
    for (size_t i = 0; i < job->size; i++) {
        waits->ranks[i].facts = newest_with_calls(&job->ranks[i], moment);
        const struct call_facts *calls = calls_of(waits, (int32_t)i);
        memberships_add(&waits->memberships, (int32_t)i, calls);
        waits->has_calls |= calls && calls->group_count;
    }
    memberships_sort(&waits->memberships);
    struct standard standard = standard_of(job, waits, moment);
    for (size_t i = 0; i < job->size; i++)
        if (waits->ranks[i].facts)
            find_waits(waits, job->ranks, (int32_t)i, moment, standard);
    find_awaited(job, moment, waits);
    return waits;
}

void waits_free(struct waits *waits) {
    if (!waits)
        return;
    for (size_t i = 0; i < waits->size; i++)
        free(waits->ranks[i].items);
    free(waits->ranks);
    memberships_done(&waits->memberships);
    free(waits);
}

bool waits_may_explain(const struct job *job, enum moment moment, bool allows_doubt) {
    for (size_t i = 0; moment == MOMENT_END && i < job->size; i++) {
        const struct ending *ending = &job->ranks[i].ending;
        const struct rank_waits *own = &job->waits[moment]->ranks[i];
        if (job->ranks[i].at[moment] && job->ranks[i].at[moment]->is_stopped)
            return false;
        if (ending->suspicion < SUSPICION_LEFT || ending->suspicion == SUSPICION_SYMPTOM ||
            ending->is_explained || (ending->suspicion == SUSPICION_DOUBTFUL && allows_doubt) ||
            (ending->suspicion == SUSPICION_LEFT && !own->is_awaited && !allows_doubt))
            continue;
        const struct library_call *call = own->is_long ? &own->items->call.call : NULL;
        if (!call || ending->suspicion == SUSPICION_FAULT || own->is_elsewhere ||
            ending->facts->words.failed_before_symptom ||
            ending->began_ns - (call->started_ns ?: own->facts->calls->progress_ns) <
                own->items->ns / 2)
            return false;
    }
    return true;
}
