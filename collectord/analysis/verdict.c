#include "collectord/analysis/verdict.h"

#include "collectord/analysis/rules/first_failure.h"
#include "collectord/analysis/rules/gpus.h"
#include "collectord/analysis/rules/hang.h"
#include "collectord/analysis/verdict_summary.h"
#include "collectord/base/memory.h"
#include "collectord/cli/progress.h"
#include "collectord/cli/times.h"
#include "collectord/model/json_values.h"

const char *const rank_state_names[RANK_STATE_COUNT] = {
    "unknown", "suspect", "failed", "consequence", "terminated", "waiting", "running", "finished"};

int32_t verdict_rank_number(const struct verdict *verdict, const struct rank *rank) {
    return (int32_t)(rank - verdict->ranks);
}

void verdict_add_suspect(struct verdict *verdict, const struct rank *rank) {
    int32_t number = verdict_rank_number(verdict, rank);
    if (rank->state != RANK_SUSPECT)
        rank_list_add(&verdict->suspects, number);
    verdict->ranks[number].state = RANK_SUSPECT;
}

void verdict_add_note(struct verdict *verdict, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    auto_free char *note = string_vprintf(format, arguments);
    va_end(arguments);
    json_array_append_new(verdict->notes, json_string(note));
}

const struct incident_facts *verdict_suspect(const struct verdict *verdict) {
    return verdict->suspects.count ? verdict->ranks[verdict->suspects.ranks[0]].representative
                                   : NULL;
}

const char *rank_group_call(const struct rank_group *group) {
    const struct mpi_position *position = group->first->representative->mpi;
    return !position || !position->is_blocked ? NULL
           : group->is_in_one_call            ? position->text
                                              : position->name;
}

static void index_ranks(struct verdict *verdict) {
    const struct job *job = verdict->job;
    json_auto_t *hosts = json_object();
    verdict->ranks = xcalloc(job->size + 1, sizeof *verdict->ranks);
    for (const struct incident_facts *each = job->incidents; each < job->incidents + job->count;
         each++) {
        json_object_set_new_nocheck(hosts, each->host, json_null());
        if (each->rank >= 0 && !verdict->ranks[each->rank].count++)
            verdict->ranks[each->rank].incidents = each;
    }
    verdict->host_count = json_object_size(hosts);
}

/* A rank may be a script, its program and that one's helpers. The program matters. */
static int interest(const struct incident_facts *facts, const struct rank_stack *stack) {
    if (facts->is_clean_exit)
        return -1;
    return 16 * (stack->key && (stack->is_communicating || facts->mpi)) + 8 * stack->has_lines +
           4 * (stack->key && !stack->waits_for_child) + 2 * (stack->key != 0) + !facts->is_child;
}

struct choosing {
    struct verdict *verdict;
    bool (*is_eligible)(const struct incident_facts *facts);
};

static bool is_superseded(const struct choosing *choosing, const struct rank *rank, size_t index) {
    const struct incident_facts *facts = &rank->incidents[index];
    for (const struct incident_facts *later = facts + 1; later < rank->incidents + rank->count;
         later++)
        if (choosing->is_eligible(later) && facts_is_same_process(later, facts) &&
            later->has_stack >= facts->has_stack)
            return true;
    return false;
}

static void choose_representative(void *context, size_t index) {
    const struct choosing *choosing = context;
    struct rank *rank = &choosing->verdict->ranks[index];
    if (rank->representative) {
        rank->stack = rank_stack_read(rank->representative, choosing->verdict->stack_pool);
        return;
    }
    for (size_t i = 0; i < rank->count; i++) {
        const struct incident_facts *each = &rank->incidents[i];
        if (!choosing->is_eligible(each) || is_superseded(choosing, rank, i))
            continue;
        struct rank_stack stack = rank_stack_read(each, choosing->verdict->stack_pool);
        if (!rank->representative ||
            interest(each, &stack) > interest(rank->representative, &rank->stack)) {
            rank->representative = each;
            rank->stack = stack;
        }
    }
}

/* Where no part of the analysis has chosen already. */
static void choose_representatives(struct verdict *verdict,
                                   bool (*is_eligible)(const struct incident_facts *)) {
    progress_for("Reading stacks", verdict->job->size, choose_representative,
                 &(struct choosing){verdict, is_eligible});
}

static bool is_of_hang(const struct incident_facts *facts) {
    return facts->reason == REASON_HANG || facts->reason == REASON_REQUEST;
}

static bool is_of_end(const struct incident_facts *facts) {
    return facts_is_end(facts) || facts->reason == REASON_PEER;
}

static const struct incident_facts *find_newest(const struct job *job,
                                                bool (*is_wanted)(const struct incident_facts *)) {
    const struct incident_facts *found = NULL;
    for (const struct incident_facts *each = job->incidents; each < job->incidents + job->count;
         each++)
        if (each->rank >= 0 && is_wanted(each) && (!found || each->time_ns > found->time_ns))
            found = each;
    return found;
}

static void forget_findings(struct verdict *verdict) {
    for (struct rank *rank = verdict->ranks; rank < verdict->ranks + verdict->job->size; rank++)
        *rank = (struct rank){.incidents = rank->incidents, .count = rank->count};
    rank_list_done(&verdict->suspects);
    json_array_clear(verdict->notes);
    free(verdict->summary);
    verdict->summary = NULL;
}

/* True if the job's end, if it has one, is only the end of that hang. */
static bool judge_hang(struct verdict *verdict, const struct incident_facts *hang,
                       const struct incident_facts *end) {
    choose_representatives(verdict, is_of_hang);
    verdict_find_awaited(verdict);
    if (!end)
        return true;
    char time[LOCAL_TIME_SIZE];
    json_auto_t *stored = json_time(hang->time_ns);
    time_as_local(json_string_value(stored), time);
    if (verdict_hang_has_lasted(verdict) && !job_has_fault(verdict->job)) {
        if (strcmp(verdict->cause, reason_names[REASON_REQUEST]) == 0)
            verdict->cause = reason_names[REASON_HANG];
        verdict_add_note(
            verdict,
            "this is how the ranks stood at %s, and they had not moved on when the job ended",
            time);
        return true;
    }
    forget_findings(verdict);
    if (hang->reason == REASON_HANG)
        verdict_add_note(verdict, "a hang was saved at %s, but it does not explain the end", time);
    return false;
}

static bool is_in_collective(const struct rank *rank) {
    return rank->representative->mpi && rank->representative->mpi->is_blocked &&
           rank->representative->mpi->sequence;
}

static int compare_places(const struct rank *a, const struct rank *b) {
    int order = COMPARE(a->state, b->state);
    order = order ? order : COMPARE(a->stack.key, b->stack.key);
    /* Failures of two kinds in one place are two groups. */
    if (!order && (a->state == RANK_FAILED || a->state == RANK_SUSPECT))
        order = COMPARE(a->representative->reason, b->representative->reason);
    if (!order && a->state != RANK_CONSEQUENCE && a->state != RANK_TERMINATED)
        order = COMPARE(is_in_collective(a) ? a->representative->mpi->sequence : 0,
                        is_in_collective(b) ? b->representative->mpi->sequence : 0);
    return order;
}

static int compare_ranks(const void *left, const void *right) {
    const struct rank *a = *(const struct rank *const *)left;
    const struct rank *b = *(const struct rank *const *)right;
    int order = compare_places(a, b);
    return order ? order : COMPARE(a, b);
}

static int compare_groups(const void *left, const void *right) {
    const struct rank_group *a = left;
    const struct rank_group *b = right;
    int order = COMPARE(a->first->state == RANK_SUSPECT, b->first->state == RANK_SUSPECT);
    order = order ? order : COMPARE(b->members.count, a->members.count);
    return order ? order : COMPARE(a->first, b->first);
}

static const char *call_text(const struct rank *rank) {
    return rank->representative->mpi && rank->representative->mpi->is_blocked
               ? rank->representative->mpi->text
               : "";
}

static void group_ranks(struct verdict *verdict) {
    auto_free const struct rank **known = NULL;
    size_t count = 0;
    for (const struct rank *rank = verdict->ranks; rank < verdict->ranks + verdict->job->size;
         rank++)
        if (rank->representative)
            *array_push(known, count) = rank; /* NOLINT(bugprone-sizeof-expression): of pointers */
        else
            rank_list_add(&verdict->unknown, verdict_rank_number(verdict, rank));
    if (!count)
        return;
    qsort(known, count, sizeof(const struct rank *), compare_ranks);
    struct rank_group *group = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!group || compare_places(group->first, known[i]) != 0) {
            group = array_push(verdict->groups, verdict->group_count);
            *group = (struct rank_group){.first = known[i], .is_in_one_call = true};
        }
        group->is_in_one_call &= strcmp(call_text(group->first), call_text(known[i])) == 0;
        rank_list_add(&group->members, verdict_rank_number(verdict, known[i]));
    }
    qsort(verdict->groups, verdict->group_count, sizeof *verdict->groups, compare_groups);
}

void verdict_init(struct verdict *verdict, const struct job *job) {
    *verdict = (struct verdict){.job = job, .stack_pool = json_object(), .notes = json_array()};
    index_ranks(verdict);
    const struct incident_facts *hang = find_newest(job, is_of_hang);
    bool is_hung = hang && !verdict_has_failure_before(verdict, hang) &&
                   judge_hang(verdict, hang, find_newest(job, is_of_end));
    if (!is_hung) {
        verdict_find_first_failure(verdict);
        choose_representatives(verdict, is_of_end);
        verdict_mark_consequences(verdict);
    }
    group_ranks(verdict);
    verdict_note_gpus(verdict);
    if (!verdict->summary)
        verdict->summary = is_hung ? summary_of_hang(verdict) : summary_of_failure(verdict);
}

void verdict_done(struct verdict *verdict) {
    for (size_t i = 0; i < verdict->group_count; i++)
        rank_list_done(&verdict->groups[i].members);
    free(verdict->groups);
    free(verdict->ranks);
    free(verdict->summary);
    rank_list_done(&verdict->suspects);
    rank_list_done(&verdict->unknown);
    json_decref(verdict->notes);
    json_decref(verdict->stack_pool);
}
