/* Every rank has long been waiting, and the counts lead to none of them. */
#include "collectord/analysis/rules/rules.h"
#include "collectord/analysis/wait_text.h"
#include "collectord/base/memory.h"

bool rule_all_waiting(const struct job *job, struct finding *finding) {
    const struct waits *waits = job->waits[finding->moment];
    bool is_one_call = true;
    const struct rank_call *first = NULL;
    for (const struct rank_waits *own = waits->ranks; own < waits->ranks + waits->size; own++) {
        is_one_call &= !own->is_unrecorded;
        if (own->is_unrecorded)
            continue;
        /* A GPU may be at other work, such as a graph whose calls are not seen. */
        if (!own->count || own->is_elsewhere || own->items->call.call.state == CALL_QUEUED)
            return false;
        first = first ?: &own->items->call;
        is_one_call &= first->call.sequence &&
                       first->call.sequence == own->items->call.call.sequence &&
                       call_group_key(first) == call_group_key(&own->items->call);
    }
    if (!waits->has_long)
        return false;
    auto_free char *text = headline_of_waits(job, finding);
    finding->cause = finding->moment == MOMENT_END ? CAUSE_HANG : finding->cause;
    finding->headline = concat(text, "; no rank stands out", NULL);
    finding->example = finding->ranks->representative;
    finding->advice = is_one_call ? ADVICE_RETRY : ADVICE_NONE;
    if (is_one_call)
        finding_add_note(finding, "all had entered that call, so look at the network and the GPUs");
    return true;
}
