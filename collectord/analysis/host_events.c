/* What each job's verdict and incidents say of each of its hosts. */
#include "collectord/analysis/hosts.h"
#include "collectord/base/memory.h"
#include <signal.h>

const char *const event_kind_names[EVENT_KIND_COUNT] = {"bystander", "failure",   "finding",
                                                        "silent",    "went_down", "hardware"};

struct gathering {
    struct hosts *hosts;
    struct string_index names;
};

static struct host *host_named(struct gathering *gathering, const char *name) {
    struct hosts *hosts = gathering->hosts;
    size_t number = string_index_add(&gathering->names, name);
    if (number >= hosts->count)
        array_push(hosts->items, hosts->count)->name = name;
    return &hosts->items[number];
}

/* A job counts once for a host, by its gravest event there. */
static void add_event(struct gathering *gathering, const char *name, struct host_event event) {
    struct host *host = host_named(gathering, name);
    struct host_event *last = host->event_count ? &host->events[host->event_count - 1] : NULL;
    if (!last || !event.outcome || last->outcome != event.outcome) {
        *array_push(host->events, host->event_count) = event;
        host->job_count += event.outcome != NULL;
    } else if (event.kind > last->kind || event.needs_drain > last->needs_drain) {
        *last = event;
    }
}

static bool has_hardware_finding(const struct incident_facts *facts) {
    return facts->node_finding && finding_kind_scope(facts->node_finding->kind) == SCOPE_HARDWARE;
}

/* What the incident says by itself, whoever was to blame. */
static struct host_event event_of(const struct incident_facts *facts, bool trusts_finding) {
    struct host_event event = {.time_ns = facts->time_ns, .facts = facts};
    if (facts->broken_gpu || facts->has_memory_error) {
        event.kind = EVENT_HARDWARE;
        event.needs_drain = !facts->broken_gpu || facts->broken_gpu->recovery != RECOVERY_RESTART;
    } else if (facts->lost_ranks.count) {
        event.kind = EVENT_WENT_DOWN;
    } else if (trusts_finding && has_hardware_finding(facts)) {
        event.kind = EVENT_FINDING;
    }
    return event;
}

/* Where several hosts lose a port together, it is the switch. */
static bool has_one_broken_host(const struct job *job) {
    const struct incident_facts *broken = NULL;
    for (const struct incident_facts *each = job->incidents; each < job->incidents + job->count;
         each++) {
        if (has_hardware_finding(each) && broken && !facts_is_same_host(broken, each))
            return false;
        broken = has_hardware_finding(each) ? each : broken;
    }
    return true;
}

/* No node makes ranks call different collectives, and a memory limit is the job's own. */
static bool may_be_of_host(const struct job_outcome *outcome) {
    switch ((int)outcome->cause) {
    case CAUSE_MISMATCH:
    case CAUSE_DEADLOCK:
    case REASON_OOM:
    case CAUSE_TERMINATED:
    case CAUSE_STOPPED:
    case CAUSE_REQUEST:
    case CAUSE_NONE:
        return false;
    default:
        return true;
    }
}

/* Slurm gives small jobs the same first node, and rank 0 reads the input, so that is where plain
 * mistakes end. */
static bool may_be_any_mistake(const struct job_outcome *outcome) {
    const struct incident_facts *focus = outcome->focus;
    bool gave_up = focus && facts_is_end(focus) && !focus->gpu_error &&
                   (!focus->signal || focus->signal == SIGABRT);
    return gave_up && (outcome->job->host_count == 1 || focus->rank == 0);
}

static void add_blame(struct gathering *gathering, const struct job_outcome *outcome) {
    const struct job *job = outcome->job;
    const struct incident_facts *focus = outcome->focus;
    struct host_event event = {EVENT_FAILURE, job->time_ns, outcome, .facts = focus};
    event.may_be_mistake = may_be_any_mistake(outcome);
    if (outcome->cause == CAUSE_COMMON && focus && job->host_count == 1)
        add_event(gathering, focus->host, event);
    for (size_t i = 0; i < outcome->suspect_hosts.count && may_be_of_host(outcome); i++) {
        const char *name = outcome->suspect_hosts.names[i];
        bool has_finding = focus && focus->node_finding && strcmp(focus->host, name) == 0 &&
                           outcome->advice != ADVICE_FIX;
        event.needs_drain = outcome->advice == ADVICE_DRAIN;
        event.kind = outcome->cause == CAUSE_LOST       ? EVENT_SILENT
                     : has_finding || event.needs_drain ? EVENT_FINDING
                                                        : EVENT_FAILURE;
        /* Whoever reads one node's store misses all the others. */
        if (event.kind != EVENT_SILENT || job->host_count > 1 ||
            string_index_find(&gathering->names, name, NULL))
            add_event(gathering, name, event);
    }
}

static int compare_times(const void *a, const void *b) {
    return COMPARE(((const struct host_event *)a)->time_ns,
                   ((const struct host_event *)b)->time_ns);
}

void hosts_gather(struct hosts *hosts, const struct job_outcomes *outcomes,
                  const struct incident_facts *lone, size_t lone_count) {
    struct gathering gathering = {hosts, {0}};
    for (size_t i = 0; i < outcomes->count; i++)
        for (size_t j = 0; j < outcomes->items[i].job->count; j++)
            host_named(&gathering, outcomes->items[i].job->incidents[j].host);
    for (size_t i = 0; i < outcomes->count; i++) {
        const struct job_outcome *outcome = &outcomes->items[i];
        const struct job *job = outcome->job;
        bool trusts_findings = has_one_broken_host(job);
        for (size_t j = 0; j < job->count; j++) {
            struct host_event event = event_of(&job->incidents[j], trusts_findings);
            event.outcome = outcome;
            event.needs_drain |= event.kind == EVENT_FINDING && outcome->advice == ADVICE_DRAIN &&
                                 outcome->suspect_hosts.count == 1 &&
                                 strcmp(outcome->suspect_hosts.names[0], event.facts->host) == 0;
            add_event(&gathering, job->incidents[j].host, event);
        }
        add_blame(&gathering, outcome);
    }
    for (size_t i = 0; i < lone_count; i++) {
        struct host_event event = event_of(&lone[i], true);
        host_named(&gathering, lone[i].host);
        if (event.kind != EVENT_BYSTANDER)
            add_event(&gathering, lone[i].host, event);
    }
    for (size_t i = 0; i < hosts->count; i++)
        if (hosts->items[i].event_count)
            qsort(hosts->items[i].events, hosts->items[i].event_count, sizeof(struct host_event),
                  compare_times);
    string_index_done(&gathering.names);
}

char *host_event_text(const struct host_event *event) {
    const struct incident_facts *facts = event->facts;
    const struct driver_fault *gpu = facts ? facts->broken_gpu : NULL;
    if (event->kind == EVENT_HARDWARE && gpu)
        return string_printf("GPU %s: %s, %s", gpu->device, gpu->code, gpu->meaning);
    if (event->kind == EVENT_HARDWARE)
        return xstrdup("an uncorrectable memory error");
    if (event->kind == EVENT_FINDING && facts && facts->node_finding)
        return xstrdup(facts->node_finding->text);
    return xstrdup(event->outcome ? event->outcome->headline : "");
}
