#include "collectord/analysis/call_facts.h"

#include <sys/param.h>

#include "collectord/base/memory.h"
#include "collectord/model/call_text.h"

/* Past any rank, and any time or duration that sums of them could overflow. */
static int32_t small(int64_t number) {
    return number < 0 || number > INT32_MAX ? -1 : (int32_t)number;
}

static int64_t bounded(int64_t number) {
    return MIN(MAX(number, 0), INT64_MAX / 4096);
}

static struct rank_call call_of(enum job_library library, const struct library_call *call) {
    struct rank_call copy = {library, *call};
    copy.call.stored = NULL;
    copy.call.name = xstrdup(call->name);
    copy.call.state = library_call_state(call);
    copy.call.sequence = bounded(call->sequence);
    copy.call.started_ns = call->started_ns ?: call->time_ns;
    return copy;
}

static void parse_counts(const char *text, uint32_t counts[TAG_CLASS_COUNT]) {
    for (size_t i = 0; i < TAG_CLASS_COUNT; i++)
        counts[i] = (uint32_t)strtoul(text, (char **)&text, 10);
}

static void add_waits(struct call_facts *calls, enum job_library library,
                      const struct library_state *state) {
    for (size_t i = 0; i < state->pending_count; i++)
        *array_push(calls->waits, calls->wait_count) = call_of(library, &state->pending[i]);
    /* Such as MPI_Wait for a request that is not followed. */
    if (!state->pending_count && state->call && !state->call->returned)
        *array_push(calls->waits, calls->wait_count) = call_of(library, state->call);
    calls->progress_ns = MAX(calls->progress_ns, state->progress_ns
                                                     ?: state->call ? state->call->time_ns
                                                                    : 0);
    calls->usual_wait_ns = MAX(calls->usual_wait_ns, bounded(state->usual_wait_ns));
    if (calls->span_ns && state->waited_ns <= calls->waited_ns)
        return;
    calls->waited_ns = bounded(state->waited_ns);
    calls->span_ns = bounded(state->span_ns);
    free(calls->long_waits);
    calls->long_waits = NULL;
    calls->long_wait_count = 0;
    for (size_t i = 0; i < min_size(state->long_wait_count, LONG_WAIT_COUNT); i++) {
        const struct library_wait *each = &state->long_waits[i];
        *array_push(calls->long_waits, calls->long_wait_count) = (struct past_wait){
            GROUP_KEY(library, each->communicator), each->sequence, bounded(each->ns)};
    }
}

static void add_counts(struct call_facts *calls, enum job_library library,
                       const struct library_state *state) {
    for (size_t i = 0; i < state->communicator_count; i++) {
        const struct library_group *each = &state->communicators[i];
        *array_push(calls->groups, calls->group_count) =
            (struct group_count){.library = library,
                                 .id = each->id,
                                 .sequence = bounded(each->sequence),
                                 .size = small(each->size),
                                 .rank = small(optional_or(each->rank, -1)),
                                 .is_queued = each->queued,
                                 .name = xstrdup(each->name),
                                 .recent = xstrdup(each->recent),
                                 .sizes = xstrdup(each->sizes)};
    }
    for (size_t i = 0; i < min_size(state->channel_count, CHANNEL_COUNT); i++) {
        const struct library_channel *each = &state->channels[i];
        struct channel_count *channel = array_push(calls->channels, calls->channel_count);
        channel->group_key = GROUP_KEY(library, each->communicator);
        channel->peer = small(each->peer);
        parse_counts(each->sent, channel->sent);
        parse_counts(each->received, channel->received);
    }
    calls->lacks_channels |= state->lacks_channels;
}

struct call_facts *call_facts_new(const struct summary *summary) {
    struct call_facts *calls = NULL;
    for (enum job_library library = 0; library < LIBRARY_COUNT; library++) {
        const struct library_state *state = summary->libraries[library];
        if (!state)
            continue;
        calls = calls ?: xcalloc(1, sizeof *calls);
        add_waits(calls, library, state);
        add_counts(calls, library, state);
        calls->problem = calls->problem ?: *state->problem ? xstrdup(state->problem) : NULL;
    }
    enum job_library library;
    const struct library_call *call = summary_call(summary, &library);
    if (calls && call) {
        calls->current = call_of(library, call);
        calls->text = call_text(
            call, library_group_name(summary->libraries[library], call->communicator), false);
    }
    return calls;
}

void call_facts_free(struct call_facts *calls) {
    if (!calls)
        return;
    for (size_t i = 0; i < calls->wait_count; i++)
        free((char *)calls->waits[i].call.name);
    for (size_t i = 0; i < calls->group_count; i++) {
        free(calls->groups[i].name);
        free(calls->groups[i].recent);
        free(calls->groups[i].sizes);
    }
    free((char *)calls->current.call.name);
    free(calls->text);
    free(calls->waits);
    free(calls->groups);
    free(calls->channels);
    free(calls->problem);
    free(calls->long_waits);
    free(calls);
}

const struct group_count *call_facts_group(const struct call_facts *calls, uint64_t key) {
    for (size_t i = 0; calls && i < calls->group_count; i++)
        if (GROUP_KEY(calls->groups[i].library, calls->groups[i].id) == key)
            return &calls->groups[i];
    return NULL;
}

const struct channel_count *call_facts_channel(const struct call_facts *calls, uint64_t group_key,
                                               int32_t peer) {
    for (size_t i = 0; calls && i < calls->channel_count; i++)
        if (calls->channels[i].group_key == group_key && calls->channels[i].peer == peer)
            return &calls->channels[i];
    return NULL;
}

bool group_next_recent(const struct group_count *group, struct recent_call *recent) {
    const char *word = recent->word ? recent->word + recent->length : group->recent;
    const char *size = recent->word ? recent->next_size : group->sizes;
    word += *word == ' ';
    size += *size == ' ';
    *recent =
        (struct recent_call){.sequence = recent->word ? recent->sequence - 1 : group->sequence,
                             .word = word,
                             .length = strcspn(word, " "),
                             .bytes = *size >= '0' && *size <= '9' ? strtoll(size, NULL, 10) : -1,
                             .next_size = size + strcspn(size, " ")};
    return recent->length && recent->sequence > 0;
}

bool group_find_recent(const struct group_count *group, int64_t sequence, struct recent_call *out) {
    *out = (struct recent_call){0};
    while (sequence <= group->sequence && group_next_recent(group, out))
        if (out->sequence == sequence)
            return true;
    return false;
}
