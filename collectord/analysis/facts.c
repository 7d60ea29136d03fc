#include "collectord/analysis/facts.h"

#include "collectord/base/memory.h"
#include "collectord/model/json_values.h"
#include "collectord/model/mpi_text.h"
#include "shm/format/mpi.h"
#include "shm/format/names.h"

#define COMMUNICATORS_MAX 64
/* A parent that ends sooner after a crash may have ended of it, though no collector saw both. */
#define GOING_ON_NS (2 * NS_PER_SECOND)

static int32_t member_natural(const json_t *object, const char *key) {
    json_int_t value =
        json_is_integer(json_object_get(object, key)) ? member_integer(object, key) : -1;
    return value < 0 || value > INT32_MAX ? -1 : (int32_t)value;
}

static uint64_t communicator_id(const char *text) {
    return strcmp(text, WORLD_NAME) == 0 ? WORLD_ID : strtoull(text, NULL, 16);
}

static int64_t sequence_of(const json_t *object) {
    json_int_t sequence = member_integer(object, "sequence");
    return sequence < 0 ? 0 : sequence;
}

static struct mpi_position *position_of(const json_t *mpi) {
    if (!json_is_object(mpi))
        return NULL;
    const json_t *call = json_object_get(mpi, "call");
    struct mpi_position *position = xmalloc(sizeof *position);
    *position = (struct mpi_position){
        .name = xstrdup(member_text(call, "name")),
        .text = mpi_call_text(call),
        .is_blocked = json_is_object(call) && !member_is_set(call, "returned"),
        .communicator = communicator_id(member_text(call, "communicator")),
        .sequence = sequence_of(call),
        .awaited = member_natural(call, json_object_get(call, "to") ? "to" : "from"),
        .tid = member_natural(call, "tid")};
    const json_t *communicators = json_object_get(mpi, "communicators");
    for (size_t i = 0; i < min_size(json_array_size(communicators), COMMUNICATORS_MAX); i++) {
        const json_t *each = json_array_get(communicators, i);
        *array_push(position->communicators, position->communicator_count) =
            (struct communicator_count){communicator_id(member_text(each, "id")), sequence_of(each),
                                        xstrdup(member_text(each, "recent"))};
    }
    return position;
}

static struct launch launch_of(const json_t *summary) {
    const json_t *stored = json_object_get(summary, "launch");
    struct launch launch = {.key = strtoull(member_text(stored, "key"), NULL, 16),
                            .size = member_natural(stored, "size"),
                            .local_rank = member_natural(stored, "local_rank"),
                            .restart = (uint32_t)member_integer(stored, "restart")};
    launch.size = launch.size < 0 ? 0 : launch.size;
    copy_string(launch.launcher, sizeof launch.launcher, member_text(stored, "launcher"));
    copy_string(launch.allocation, sizeof launch.allocation, member_text(stored, "allocation"));
    copy_string(launch.step, sizeof launch.step, member_text(stored, "step"));
    return launch;
}

static pid_t sender_of(const json_t *summary) {
    const json_t *fault = json_object_get(summary, "fault");
    json_int_t sender = member_integer(fault, "sender_pid");
    const char *own = member_is_set(summary, "inner_pid") ? "inner_pid" : "pid";
    return !sender || member_is_set(fault, "from_ancestor") ? 0
           : sender == member_integer(summary, own)         ? -1
                                                            : (pid_t)sender;
}

static char *gpu_error_of(const json_t *summary) {
    const json_t *error = json_object_get(summary, "gpu_error");
    return json_is_object(error)
               ? xstrdup(member_text(error, member_is_set(error, "meaning") ? "meaning" : "name"))
               : NULL;
}

static struct broken_gpu *broken_gpu_of(const json_t *summary) {
    const json_t *fault = element_with(json_object_get(summary, "gpu_faults"), "blame", "hardware");
    if (!fault)
        return NULL;
    struct broken_gpu gpu = {xstrdup(member_text(fault, "device")),
                             xstrdup(member_text(fault, "code")),
                             xstrdup(member_text(fault, "meaning"))};
    return xmemdup(&gpu, sizeof gpu, sizeof gpu);
}

struct incident_facts incident_facts_of(struct incident *incident) {
    const json_t *summary = incident->summary;
    struct launch launch = launch_of(summary);
    const char *signal = member_text(summary, "signal");
    enum reason reason = summary_reason(summary);
    struct incident_facts facts = {.incident = incident,
                                   .job = xstrdup(member_text(summary, "job")),
                                   .launch = launch,
                                   .run = xstrdup(member_text(summary, "run")),
                                   .host = xstrdup(member_text(summary, "host")),
                                   .rank = member_natural(summary, "rank"),
                                   .pid = member_natural(summary, "pid"),
                                   .is_child =
                                       member_is_set(json_object_get(summary, "launch"), "child"),
                                   .reason = reason == REASON_NONE ? REASON_UNKNOWN : reason,
                                   .signal = *signal ? signal_parse(signal, strlen(signal)) : 0,
                                   .exit_code = member_natural(summary, "exit_code"),
                                   .is_mpi_abort = member_is_set(summary, "mpi_abort"),
                                   .is_clean_exit = summary_is_clean_exit(summary),
                                   .has_trace = member_is_set(summary, "has_trace"),
                                   .gpu_error = gpu_error_of(summary),
                                   .has_message = member_is_set(summary, "message"),
                                   .sender = sender_of(summary),
                                   .started_ns = member_time_ns(summary, "started"),
                                   .time_ns = member_time_ns(summary, "time"),
                                   .last_record_ns = member_time_ns(summary, "last_record"),
                                   .mpi = position_of(json_object_get(summary, "mpi"))};
    facts.is_helper = strcmp(member_text(summary, "role"), "helper") == 0;
    copy_string(facts.failed_child_id, sizeof facts.failed_child_id,
                member_text(summary, "failed_child"));
    facts.broken_gpu = broken_gpu_of(summary);
    facts.has_stack = member_is_set(summary, "tid") || !facts_is_end(&facts);
    return facts;
}

void facts_done(struct incident_facts *facts) {
    struct mpi_position *position = facts->mpi;
    for (size_t i = 0; position && i < position->communicator_count; i++)
        free(position->communicators[i].recent);
    if (position) {
        free(position->communicators);
        free(position->name);
        free(position->text);
    }
    free(position);
    free(facts->gpu_error);
    free(facts->job);
    free(facts->run);
    free(facts->host);
    if (facts->broken_gpu) {
        free(facts->broken_gpu->device);
        free(facts->broken_gpu->code);
        free(facts->broken_gpu->meaning);
    }
    free(facts->broken_gpu);
}

static bool was_survived(const struct incident_facts *helper, const struct incident_facts *all,
                         size_t count) {
    if (!helper->signal)
        return helper->exit_code > 0 && !helper->is_mpi_abort;
    for (const struct incident_facts *each = all; each < all + count; each++) {
        bool failed_by_itself =
            !each->is_helper && (each->reason == REASON_EXIT || each->reason == REASON_CRASH);
        if (each->reason != REASON_ERROR && !each->is_clean_exit &&
            (each->started_ns > helper->time_ns ||
             (failed_by_itself && each->time_ns > helper->time_ns + GOING_ON_NS)))
            return true;
    }
    return false;
}

void facts_join_children(struct incident_facts *incidents, size_t count) {
    struct incident_facts *const end = incidents + count;
    for (struct incident_facts *parent = incidents; parent < end; parent++)
        for (struct incident_facts *child = incidents; *parent->failed_child_id && child < end;
             child++)
            /* The test of the root keeps stored ids from making a loop. */
            if (strcmp(child->incident->id, parent->failed_child_id) == 0 &&
                !child->failed_parent && facts_root_cause(child) != parent &&
                !parent->failed_child) {
                parent->failed_child = child;
                child->failed_parent = parent;
            }
    for (struct incident_facts *each = incidents; each < end; each++) {
        if (!each->is_helper || each->failed_parent || !facts_is_end(each) ||
            !was_survived(each, incidents, count))
            continue;
        for (const struct incident_facts *link = each; link; link = link->failed_child)
            incidents[link - incidents].reason = REASON_ERROR;
    }
}

const struct incident_facts *facts_root_cause(const struct incident_facts *facts) {
    while (facts->failed_child)
        facts = facts->failed_child;
    return facts;
}

bool facts_is_same_host(const struct incident_facts *a, const struct incident_facts *b) {
    return strcmp(a->host, b->host) == 0;
}

bool facts_is_same_process(const struct incident_facts *a, const struct incident_facts *b) {
    return a->pid == b->pid && facts_is_same_host(a, b);
}

bool facts_is_end(const struct incident_facts *facts) {
    enum reason reason = facts->reason;
    if (reason == REASON_PEER)
        return facts->signal || facts->exit_code >= 0;
    return reason != REASON_ERROR && reason != REASON_HANG && reason != REASON_REQUEST;
}

const struct mpi_position *facts_blocked_call(const struct incident_facts *facts) {
    return facts && facts->mpi && facts->mpi->is_blocked ? facts->mpi : NULL;
}

const struct communicator_count *mpi_position_on(const struct mpi_position *position, uint64_t id) {
    for (size_t i = 0; position && i < position->communicator_count; i++)
        if (position->communicators[i].id == id)
            return &position->communicators[i];
    return NULL;
}
