/* Where a process stands among the calls of all its libraries, as the recorders have counted them.
 */
#pragma once

#include "collectord/model/summary.h"

/* Each library numbers its groups by itself. */
#define GROUP_KEY(library, id) ((uint64_t)(id) << 2 | (library))

struct rank_call {
    enum job_library library;
    struct library_call call; /* only its name is to be freed */
};

struct group_count {
    enum job_library library;
    uint64_t id;
    int64_t sequence;
    int32_t size;
    int32_t rank; /* negative: peers are ranks of the job */
    bool is_queued;
    char *name;
    char *recent; /* as in struct library_group */
    char *sizes;
};

struct channel_count {
    uint64_t group_key; /* under MPI that of id 0 */
    int32_t peer;
    uint32_t sent[TAG_CLASS_COUNT];
    uint32_t received[TAG_CLASS_COUNT];
};

struct past_wait {
    uint64_t group_key;
    int64_t sequence; /* 0: it was no collective */
    int64_t ns;
};

struct call_facts {
    struct rank_call current; /* or the last; its name is NULL if there was none */
    char *text;               /* of that */
    struct rank_call *waits;
    size_t wait_count;
    struct group_count *groups;
    size_t group_count;
    struct channel_count *channels;
    size_t channel_count;
    bool lacks_channels;
    char *problem; /* or NULL */
    int64_t progress_ns;
    int64_t usual_wait_ns;

    /* Of the library in which it has waited most. */
    int64_t waited_ns;
    int64_t span_ns;
    struct past_wait *long_waits; /* the longest first */
    size_t long_wait_count;
};

/* NULL if no library is recorded. */
struct call_facts *call_facts_new(const struct summary *summary);
void call_facts_free(struct call_facts *calls);

/* These take NULL for `calls`, and return NULL if there is none. */
const struct group_count *call_facts_group(const struct call_facts *calls, uint64_t key);
const struct channel_count *call_facts_channel(const struct call_facts *calls, uint64_t group_key,
                                               int32_t peer);

static inline uint64_t call_group_key(const struct rank_call *call) {
    return GROUP_KEY(call->library, call->call.communicator);
}

/* One of a group's recent collectives. */
struct recent_call {
    int64_t sequence;
    const char *word; /* "MPI_Bcast@0" */
    size_t length;
    int64_t bytes; /* negative: the members' may differ */
    const char *next_size;
};

/* Goes from the newest back. Start with zeros. */
bool group_next_recent(const struct group_count *group, struct recent_call *recent);
/* False if the rank has not come that far, or no longer knows. */
bool group_find_recent(const struct group_count *group, int64_t sequence, struct recent_call *out);
