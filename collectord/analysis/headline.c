#include "collectord/analysis/headline.h"

#include "collectord/base/memory.h"
#include "collectord/model/frame_text.h"
#include "collectord/model/frames.h"

#define CLAUSES_PER_SIDE 2

/* "SIGSEGV", "exit code 3". The caller frees it. */
static char *describe_end(const struct incident_facts *facts) {
    char signal[SIGNAL_TEXT_SIZE];
    if (facts->is_mpi_abort)
        return xstrdup(facts->has_message ? "a fatal MPI error" : "MPI_Abort");
    if (facts->reason == REASON_OOM)
        return xstrdup("out of memory");
    if (facts->reason == REASON_EXIT)
        return string_printf("exit code %d", facts->exit_code);
    return xstrdup(facts->signal                   ? signal_text(facts->signal, signal)
                   : facts->reason == REASON_CRASH ? "an uncaught exception"
                   : facts->reason == REASON_ERROR ? "an error"
                                                   : "cause unknown");
}

char *headline_of_failure(const struct finding *finding) {
    const struct incident_facts *suspect = finding_suspect(finding);
    const struct stack_frame *frame = thread_own_frame(&suspect->stack.thread);
    auto_free char *end = describe_end(suspect);
    auto_free char *place = frame ? frame_label(frame) : NULL;
    return string_printf(
        "%srank %d on %s %s%s: %s%s%s%s%s", suspect->is_child ? "a process of " : "", suspect->rank,
        suspect->host, finding->order_is_uncertain ? "may have " : "",
        suspect->reason == REASON_ERROR ? "was the first to log" : "failed first", end,
        place ? " in " : "", place ? place : "", suspect->gpu_error ? ", after a GPU error: " : "",
        suspect->gpu_error ? suspect->gpu_error : "");
}

static char *describe_place(const struct rank_group *group) {
    const struct rank_stack *stack = &group->first->stack;
    if (group->call)
        return xstrdup(group->call);
    if (!stack->key)
        return xstrdup("an unknown place");
    const struct stack_frame *callee = stack->thread.frames[0];
    const struct stack_frame *own = thread_own_frame(&stack->thread);
    return frame_label(frame_is_transport(callee) || !own ? callee : own);
}

/* How far a rank outside MPI has come, in the terms of the call that most others are in. */
static char *describe_progress(const struct rank_group *group, const struct rank_group *largest) {
    const struct mpi_position *own = group->first->mpi;
    const struct mpi_position *others = facts_blocked_call(largest->first);
    if (!own || own->is_blocked || !*own->name)
        return xstrdup("");
    const struct communicator_count *count =
        others && others->sequence ? mpi_position_on(own, others->communicator) : NULL;
    return count && count->sequence ? string_printf("finished #%ld and ", count->sequence)
                                    : string_printf("finished %s and ", own->text);
}

static char *add_clauses(char *headline, const struct rank_group *groups, size_t count,
                         bool of_suspects) {
    size_t clauses = 0;
    size_t left_out = 0;
    for (const struct rank_group *group = groups; group < groups + count; group++) {
        if ((group->state == RANK_SUSPECT) != of_suspects)
            continue;
        if (clauses++ >= CLAUSES_PER_SIDE) {
            left_out += group->members.count;
            continue;
        }
        auto_free char *who = rank_list_phrase(&group->members);
        auto_free char *progress = of_suspects ? describe_progress(group, groups) : xstrdup("");
        auto_free char *place = describe_place(group);
        headline = reconcat(headline, headline, *headline ? "; " : "", who, " ", progress,
                            group->members.count == 1 ? "is in " : "are in ", place, NULL);
    }
    auto_free char *rest =
        string_printf("; %zu more %s elsewhere", left_out, left_out == 1 ? "is" : "are");
    return left_out ? reconcat(headline, headline, rest, NULL) : headline;
}

char *headline_of_places(const struct finding *finding, const struct rank_group *groups,
                         size_t count) {
    auto_free char *clauses =
        add_clauses(add_clauses(xstrdup(""), groups, count, false), groups, count, true);
    if (!finding->suspects.count)
        return concat(clauses, "; no rank stands out", NULL);
    auto_free char *who = rank_list_phrase(&finding->suspects);
    if (!finding_suspect(finding))
        return concat(clauses, "; nothing is known of ", who, ", which they wait for", NULL);
    return concat(finding->cause == CAUSE_DEADLOCK ? "deadlock: " : "", clauses, NULL);
}
