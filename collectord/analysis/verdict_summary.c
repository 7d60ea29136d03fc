#include "collectord/analysis/verdict_summary.h"

#include "collectord/base/memory.h"
#include "collectord/cli/report/report_stack.h"
#include "collectord/model/frames.h"
#include "shm/format/names.h"

#define CLAUSES_PER_SIDE 2

/* "SIGSEGV", "exit code 3". The caller frees it. */
static char *describe_end(const struct incident_facts *facts) {
    char buffer[16];
    struct text signal = text_over(buffer, sizeof buffer);
    if (facts->signal > 0)
        text_append_signal(&signal, facts->signal);
    if (facts->is_mpi_abort)
        return xstrdup(facts->has_message ? "a fatal MPI error" : "MPI_Abort");
    if (facts->reason == REASON_OOM)
        return xstrdup("out of memory");
    if (facts->reason == REASON_EXIT)
        return string_printf("exit code %d", facts->exit_code);
    return xstrdup(signal.length                   ? signal.data
                   : facts->reason == REASON_CRASH ? "an uncaught exception"
                   : facts->reason == REASON_ERROR ? "an error"
                                                   : "cause unknown");
}

char *summary_of_failure(const struct verdict *verdict) {
    const struct incident_facts *suspect = verdict_suspect(verdict);
    if (!verdict->job->size)
        return xstrdup("none of its processes had a rank");
    if (strcmp(verdict->cause, CAUSE_NONE) == 0)
        return xstrdup(verdict->unknown.count ? "no rank is known to have failed"
                                              : "no rank failed");
    if (!suspect && strcmp(verdict->cause, reason_names[REASON_UNKNOWN]) == 0)
        return xstrdup(
            "no rank is known to have failed; the incident that explains these is missing");
    if (!suspect && verdict->unknown.count)
        return string_printf(
            "no known rank is to blame: they were %s, by their launcher or from outside",
            verdict->cause);
    if (!suspect)
        return string_printf(
            "no rank is to blame: the job was %s from outside, as by a time limit or scancel",
            verdict->cause);
    const json_t *frame = rank_stack_place(&verdict->ranks[suspect->rank].stack);
    auto_free char *end = describe_end(suspect);
    auto_free char *place = frame ? frame_label(frame) : NULL;
    return string_printf(
        "%srank %d on %s %s%s: %s%s%s%s%s", suspect->is_child ? "a process of " : "", suspect->rank,
        suspect->host, verdict->order_is_uncertain ? "may have " : "",
        suspect->reason == REASON_ERROR ? "was the first to log" : "failed first", end,
        place ? " in " : "", place ? place : "", suspect->gpu_error ? ", after a GPU error: " : "",
        suspect->gpu_error ? suspect->gpu_error : "");
}

static char *describe_place(const struct rank_group *group) {
    const struct rank_stack *stack = &group->first->stack;
    const json_t *callee = json_array_get(stack->frames, 0);
    if (rank_group_call(group))
        return xstrdup(rank_group_call(group));
    if (!stack->key)
        return xstrdup("an unknown place");
    return frame_label(
        frame_is_transport(callee) || !rank_stack_place(stack) ? callee : rank_stack_place(stack));
}

/* How far a rank outside MPI has come, in the terms of the call that most others are in. */
static char *describe_progress(const struct verdict *verdict, const struct rank_group *group) {
    const struct mpi_position *own = group->first->representative->mpi;
    const struct mpi_position *others = verdict->groups->first->representative->mpi;
    if (!own || own->is_blocked || !*own->name)
        return xstrdup("");
    const struct communicator_count *count = others && others->is_blocked && others->sequence
                                                 ? mpi_position_on(own, others->communicator)
                                                 : NULL;
    return count && count->sequence ? string_printf("finished #%ld and ", count->sequence)
                                    : string_printf("finished %s and ", own->text);
}

static char *add_clauses(char *summary, const struct verdict *verdict, bool of_suspects) {
    size_t clauses = 0;
    size_t left_out = 0;
    for (const struct rank_group *group = verdict->groups;
         group < verdict->groups + verdict->group_count; group++) {
        if ((group->first->state == RANK_SUSPECT) != of_suspects)
            continue;
        if (clauses++ >= CLAUSES_PER_SIDE) {
            left_out += group->members.count;
            continue;
        }
        auto_free char *who = rank_list_phrase(&group->members);
        auto_free char *progress = of_suspects ? describe_progress(verdict, group) : xstrdup("");
        auto_free char *place = describe_place(group);
        summary = reconcat(summary, summary, *summary ? "; " : "", who, " ", progress,
                           group->members.count == 1 ? "is in " : "are in ", place, NULL);
    }
    auto_free char *rest =
        string_printf("; %zu more %s elsewhere", left_out, left_out == 1 ? "is" : "are");
    return left_out ? reconcat(summary, summary, rest, NULL) : summary;
}

char *summary_of_hang(const struct verdict *verdict) {
    auto_free char *clauses = add_clauses(add_clauses(xstrdup(""), verdict, false), verdict, true);
    if (!verdict->suspects.count)
        return concat(clauses, "; no rank stands out", NULL);
    auto_free char *who = rank_list_phrase(&verdict->suspects);
    if (!verdict_suspect(verdict))
        return concat(clauses, "; nothing is known of ", who, ", which they wait for", NULL);
    return concat(strcmp(verdict->cause, "deadlock") == 0 ? "deadlock: " : "", clauses, NULL);
}
