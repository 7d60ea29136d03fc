#include "collectord/analysis/node_advice.h"

#include <signal.h>

#include "collectord/base/memory.h"
#include "collectord/base/string_index.h"

#define NOTES_MAX 3

static enum finding_scope scope_of(const struct incident_facts *facts) {
    return facts && facts->node_finding ? finding_kind_scope(facts->node_finding->kind)
                                        : SCOPE_PROCESS;
}

static bool has_met_broken_gpu(const struct incident_facts *facts) {
    const char *message = facts->message ?: "";
    return facts->node_finding && facts->node_finding->kind == FINDING_GPU_BROKEN &&
           (facts->gpu_error || strstr(message, "CUDA") || strstr(message, "NCCL") ||
            strstr(message, "HIP"));
}

/* A null pointer or a mismatch is the program's, whatever else ails its node. */
static bool may_be_nodes_fault(const struct finding *finding) {
    const struct incident_facts *suspect = finding_suspect(finding);
    return finding->cause == CAUSE_HANG || finding->cause == CAUSE_SLOW ||
           finding->cause == CAUSE_UNKNOWN ||
           (suspect && (suspect->signal == SIGBUS || finding->cause == CAUSE_KILLED ||
                        has_met_broken_gpu(suspect)));
}

/* A busy node makes a rank slow, and not stuck. */
static bool may_have_held_up(const struct incident_facts *suspect, const struct finding *finding) {
    return scope_of(suspect) != SCOPE_PROCESS &&
           (suspect->node_finding->kind != FINDING_PRESSURE || finding->cause == CAUSE_SLOW);
}

static void advise_draining(struct finding *finding, const struct incident_facts *facts) {
    finding->advice = ADVICE_DRAIN;
    host_list_done(&finding->suspect_hosts);
    finding_add_host(finding, facts->host);
}

void finding_weigh_nodes(struct finding *finding, const struct job *job) {
    __attribute__((cleanup(string_index_done))) struct string_index noted = {0};
    const struct incident_facts *focus = finding_focus(finding);
    const struct incident_facts *broken = NULL;
    bool are_several_broken = false;
    for (size_t i = 0; i < job->size; i++) {
        const struct incident_facts *each = finding->ranks[i].representative;
        if (scope_of(each) == SCOPE_PROCESS)
            continue;
        if (scope_of(each) == SCOPE_HARDWARE) {
            are_several_broken |= broken && !facts_is_same_host(broken, each);
            broken = each;
        }
        /* The focus's own are in its report. */
        bool is_shown = scope_of(focus) >= scope_of(each) && facts_is_same_host(focus, each);
        if (!is_shown && !string_index_find(&noted, each->host, NULL) &&
            string_index_add(&noted, each->host) < NOTES_MAX)
            finding_add_note(finding, "on %s, %s", each->host, each->node_finding->text);
    }
    if (noted.count > NOTES_MAX)
        finding_add_note(finding, "%zu more hosts have findings", noted.count - NOTES_MAX);
    const struct incident_facts *suspect = finding_suspect(finding);
    if (finding->advice == ADVICE_DRAIN || !may_be_nodes_fault(finding))
        return;
    /* Where several hosts lose a port together, it is the switch. */
    if (broken && !are_several_broken &&
        (finding->suspects.count
             ? scope_of(suspect) == SCOPE_HARDWARE && finding->suspect_hosts.count == 1
             : true))
        advise_draining(finding, broken);
    else if (may_have_held_up(suspect, finding) || (broken && !finding->suspects.count))
        finding->advice = ADVICE_RETRY;
}
