#include "collectord/analysis/facts.h"

#include "collectord/base/memory.h"
#include "collectord/model/reason.h"
#include "shm/job/launch.h"

/* A parent that ends sooner after a crash may have ended of it, though no collector saw both. */
#define GOING_ON_NS (2 * NS_PER_SECOND)

/* -1 for a number that is unknown, or that no rank, pid or code can be. */
static int32_t natural(struct optional number) {
    return !number.known || number.value < 0 || number.value > INT32_MAX ? -1
                                                                         : (int32_t)number.value;
}

static struct launch launch_of(const struct job_launch *stored) {
    if (!stored)
        return (struct launch){.local_rank = -1};
    struct launch launch = {
        .key = stored->key,
        .size = stored->size > 0 && stored->size <= INT32_MAX ? (int32_t)stored->size : 0,
        .local_rank = natural(stored->local_rank),
        .restart = (uint32_t)stored->restart};
    copy_string(launch.launcher, sizeof launch.launcher, stored->launcher);
    copy_string(launch.allocation, sizeof launch.allocation, stored->allocation);
    copy_string(launch.step, sizeof launch.step, stored->step);
    return launch;
}

static pid_t sender_of(const struct summary *summary) {
    const struct signal_fault *fault = summary->fault;
    if (!fault || !fault->sender_pid || fault->from_ancestor)
        return 0;
    return fault->sender_pid == (summary->inner_pid ?: summary->pid) ? -1
                                                                     : (pid_t)fault->sender_pid;
}

static char *message_of(const struct summary *summary) {
    const struct cxx_exception *exception = summary->exception;
    if (summary->begun && *summary->begun->message)
        return xstrdup(summary->begun->message);
    if (exception && exception->uncaught)
        return concat(exception->type, *exception->what ? ": " : "", exception->what, NULL);
    /* A snapshot's message says why it was taken. */
    return *summary->message && reason_traits(summary->reason)->is_end ? xstrdup(summary->message)
                                                                       : NULL;
}

static const struct incident_finding *gravest_of_node(const struct summary *summary) {
    const struct incident_finding *gravest = NULL;
    for (size_t i = 0; i < summary->finding_count; i++)
        if (finding_kind_scope(summary->findings[i].kind) >
            (gravest ? finding_kind_scope(gravest->kind) : SCOPE_PROCESS))
            gravest = &summary->findings[i];
    return gravest;
}

/* One that may as well be the program's says nothing against the GPU. */
static const struct driver_fault *gravest_of_gpu(const struct summary *summary) {
    const struct driver_fault *gravest = NULL;
    for (const struct driver_fault *each = summary->gpu_faults;
         each < summary->gpu_faults + summary->gpu_fault_count; each++)
        if ((each->blame == BLAME_HARDWARE ||
             (each->blame == BLAME_DRIVER && each->recovery >= RECOVERY_RESET)) &&
            (!gravest || each->recovery > gravest->recovery))
            gravest = each;
    return gravest;
}

static char *copy_if_known(const char *text) {
    return *text ? xstrdup(text) : NULL;
}

/* An interpreter's first operand says which program it is. */
static char *program_of(const struct summary *summary) {
    static const char *const interpreters[] = {"python", "bash", "dash", "perl", "julia", "java"};
    const char *name = path_base(summary->executable);
    const char *word = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(interpreters); i++)
        word = starts_with(name, interpreters[i]) ? strchr(summary->command, ' ') : word;
    for (; word && !starts_with(word, " -c "); word = strchr(word + 1, ' '))
        if (word[1] != '-')
            return xstrndup(word + 1, strcspn(word + 1, " "));
    return xstrdup(summary->executable);
}

struct incident_facts incident_facts_of(struct incident *incident) {
    const struct summary *summary = incident->summary;
    const struct gpu_error *error = summary->gpu_error;
    struct incident_facts facts = {
        .incident = incident,
        .job = xstrdup(summary->job),
        .launch = launch_of(summary->launch),
        .run = xstrdup(summary->run),
        .host = xstrdup(summary->host),
        .node = summary->launch ? copy_if_known(summary->launch->node) : NULL,
        .nodes = summary->launch ? copy_if_known(summary->launch->nodes) : NULL,
        .program = program_of(summary),
        .rank = natural(summary->rank),
        .pid = natural(optional_if(summary->pid, summary->pid)),
        .main_tid = summary->inner_pid ?: summary->pid,
        /* The process that joins its peers speaks for the rank, whoever started it. */
        .is_child = summary->launch && summary->launch->child &&
                    !(summary->launch->joined && summary->role == ROLE_MAIN),
        .is_helper = summary->role == ROLE_HELPER,
        .reason = summary->reason == REASON_NONE ? REASON_UNKNOWN : summary->reason,
        .signal = summary->signal,
        .exit_code = natural(summary->exit_code),
        .is_mpi_abort = summary->mpi_abort.known,
        .is_clean_exit = summary->end == END_CLEAN_EXIT,
        .has_trace = summary->has_trace,
        .gpu_error = error ? xstrdup(*error->meaning ? error->meaning : error->name) : NULL,
        .is_early_exit = summary->early_exit,
        .was_asked_to_end =
            summary->earlier_signal && !signal_is_crash(summary->earlier_signal->signal),
        .is_stopped = summary->stopped,
        .joined = summary->launch ? summary->launch->joined : LIBRARY_NONE,
        .has_left = summary->launch && summary->launch->left,
        .message = message_of(summary),
        .begun_ns = summary->begun ? summary->begun->time_ns : 0,
        .begun_code = summary->begun ? natural(summary->begun->exit_code) : -1,
        .place = summary->begun ? record_copy(&source_place_record, summary->begun->place) : NULL,
        .has_memory_error = summary->fault && starts_with(summary->fault->code, "BUS_MCEERR"),
        .sender = sender_of(summary),
        .started_ns = summary->started_ns,
        .time_ns = summary->time_ns,
        .last_record_ns = summary->last_record_ns,
        .is_outlived = summary->outlived,
        .is_reported = summary->reported,
        .calls = call_facts_new(summary)};
    facts.asked_ns = facts.was_asked_to_end ? summary->earlier_signal->time_ns : 0;
    copy_string(facts.failed_child_id, sizeof facts.failed_child_id, summary->failed_child);
    facts.broken_gpu = record_copy(&driver_fault_record, gravest_of_gpu(summary));
    facts.node_finding = record_copy(&incident_finding_record, gravest_of_node(summary));
    for (size_t i = 0; i < summary->lost_rank_count; i++)
        if (summary->lost_ranks[i] >= 0 && summary->lost_ranks[i] < INT32_MAX)
            rank_list_add(&facts.lost_ranks, (int32_t)summary->lost_ranks[i]);
    rank_list_sort(&facts.lost_ranks);
    facts.has_stack = summary->tid || !facts_is_end(&facts);
    return facts;
}

void facts_done(struct incident_facts *facts) {
    call_facts_free(facts->calls);
    free(facts->gpu_error);
    free(facts->message);
    free(facts->words.text);
    record_free(&source_place_record, facts->place);
    free(facts->job);
    free(facts->run);
    free(facts->host);
    free(facts->node);
    free(facts->nodes);
    free(facts->program);
    rank_list_done(&facts->lost_ranks);
    record_free(&driver_fault_record, facts->broken_gpu);
    record_free(&incident_finding_record, facts->node_finding);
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
    return facts->reason == REASON_PEER ? facts->signal || facts->exit_code >= 0
                                        : reason_traits(facts->reason)->is_end;
}

bool facts_is_launchers_exit(const struct incident_facts *facts) {
    const char *name = path_base(facts->program ? facts->program : "");
    auto_free char *word = string_printf(" %.*s ", (int)strcspn(name, "."), name);
    return facts->reason == REASON_EXIT && strstr(LAUNCHER_NAMES, word);
}

bool facts_is_exception(const struct incident_facts *facts) {
    return facts->reason == REASON_CRASH && !facts->signal;
}

const char *facts_message(const struct incident_facts *facts) {
    bool says_more = !facts->is_mpi_abort || !facts->message || facts->words.signature;
    return facts->words.text && says_more ? facts->words.text : facts->message;
}

const struct library_call *facts_awaited_call(const struct incident_facts *facts) {
    const struct library_call *call = facts->calls ? &facts->calls->current.call : NULL;
    return call && call->state >= CALL_RUNNING ? call : NULL;
}
