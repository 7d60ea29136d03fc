/* By their stacks, the ranks had long been waiting for a few that waited for nobody. */
#include "collectord/analysis/endings.h"
#include "collectord/analysis/headline.h"
#include "collectord/analysis/rules/rules.h"
#include "collectord/base/memory.h"

#include <sys/param.h>

#include "collectord/analysis/waits.h"

#define RHYTHM_RECORDS_MIN 3
#define PAUSE_FACTOR 3
#define SILENCE_MIN_NS NS_PER_SECOND
/* A quarter of a process's life is long too, in a job that is younger than four times this. */
#define LONG_SILENCE_NS (300 * NS_PER_SECOND)
/* A burst of lines at the start says nothing of the program's pace. */
#define SUSTAINED_NS (10 * NS_PER_SECOND)

enum position {
    POSITION_UNKNOWN,
    POSITION_NO_STACK,
    POSITION_WAITING,
    POSITION_OUTSIDE,
};

static enum position position_of(const struct job *job, size_t number) {
    const struct rank *rank = &job->ranks[number];
    const struct rank_waits *waits = &job->waits[MOMENT_END]->ranks[number];
    const struct incident_facts *shown = rank->at[MOMENT_END];
    if (!shown)
        return POSITION_UNKNOWN;
    if (rank->ending.suspicion >= SUSPICION_LEFT || (waits->count && !waits->is_elsewhere))
        return POSITION_WAITING;
    /* A handler may have moved the rank between its snapshot and its end. */
    for (const struct incident_facts *each = rank->incidents; each < rank->incidents + rank->count;
         each++)
        if (facts_is_at(each, MOMENT_END) && facts_is_same_process(each, shown) &&
            each->stack.is_communicating && shown->time_ns - each->time_ns < CONSEQUENCE_WINDOW_NS)
            return POSITION_WAITING;
    return shown->stack.key ? POSITION_OUTSIDE : POSITION_NO_STACK;
}

struct silence {
    size_t ranks; /* that record often enough to tell */
    bool is_long; /* in all of those, against their own earlier pauses */
    bool is_sustained;
    int64_t shortest_ns;
};

static struct silence silence_of(const struct job *job, enum position position) {
    struct silence silence = {.is_long = true, .shortest_ns = INT64_MAX};
    for (const struct rank *rank = job->ranks; rank < job->ranks + job->size; rank++) {
        const struct incident_facts *facts = rank->at[MOMENT_END];
        if (position_of(job, (size_t)(rank - job->ranks)) != position ||
            facts->words.rhythm.count < RHYTHM_RECORDS_MIN)
            continue;
        const struct rhythm *rhythm = &facts->words.rhythm;
        int64_t silent_ns = facts->time_ns - rhythm->last_ns;
        silence.ranks++;
        silence.is_long &=
            silent_ns >= SILENCE_MIN_NS && silent_ns / PAUSE_FACTOR >= rhythm->usual_pause_ns &&
            silent_ns >= MIN(LONG_SILENCE_NS, (facts->time_ns - facts->started_ns) / 4);
        silence.is_sustained |=
            rhythm->last_ns - rhythm->first_ns - rhythm->longest_pause_ns >= SUSTAINED_NS;
        silence.shortest_ns = MIN(silence.shortest_ns, silent_ns);
    }
    return silence;
}

/* In a healthy job some ranks always wait, so without a timeout the wait must be shown to be long.
 */
static bool add_long_silence(const struct job *job, struct finding *finding) {
    const struct incident_facts *suspect = finding_suspect(finding);
    struct silence silence = silence_of(job, POSITION_WAITING);
    if (!silence.ranks)
        silence = silence_of(job, POSITION_OUTSIDE);
    if (!silence.ranks || !silence.is_long || !(silence.is_sustained || suspect->stack.is_blocked))
        return false;
    finding_add_evidence(finding,
                         "the job was ended from outside after %ld s without a record, far longer "
                         "than its usual pauses",
                         silence.shortest_ns / NS_PER_SECOND);
    return true;
}

bool rule_stuck(const struct job *job, struct finding *finding) {
    size_t counts[POSITION_OUTSIDE + 1] = {0};
    for (size_t i = 0; i < job->size; i++)
        counts[position_of(job, i)]++;
    bool has_timeout = job_find_symptom(job, TROUBLE_TIMEOUT);
    /* A rank that was killed before it could be copied is the one if all others waited. */
    bool is_last_left = has_timeout && counts[POSITION_WAITING] == job->size - 1;
    for (size_t i = 0; i < job->size; i++)
        if (position_of(job, i) ==
            (is_last_left && counts[POSITION_NO_STACK] ? POSITION_NO_STACK : POSITION_OUTSIDE))
            finding_add_suspect(finding, i);
    if (!finding->suspects.count ||
        finding->suspects.count >
            counts[POSITION_WAITING] + (has_timeout ? counts[POSITION_NO_STACK] : 0))
        return false;
    /* A lost connection shows that a rank is gone, and ranks that were still at work are innocent.
     */
    if (!has_timeout &&
        (job_count_endings(job, SUSPICION_SYMPTOM) || job_count_endings(job, SUSPICION_DOUBTFUL) ||
         !waits_leave_it_to_stacks(job->waits[MOMENT_END]) || !add_long_silence(job, finding)))
        return false;
    auto_free char *who = rank_list_phrase(&finding->suspects);
    finding->cause = CAUSE_HANG;
    finding->confidence =
        is_last_left && counts[POSITION_OUTSIDE] ? CONFIDENCE_CERTAIN : CONFIDENCE_LIKELY;
    const struct incident_facts *suspect = finding_suspect(finding);
    auto_free char *line = describe_stuck_line(&job->ranks[suspect->rank], MOMENT_END);
    finding->headline =
        string_printf("rank %d on %s was stuck%s", suspect->rank, suspect->host, line);
    finding_add_evidence(finding,
                         counts[POSITION_OUTSIDE] ? "%s waited for no other rank"
                                                  : "only %s reported no timeout",
                         who);
    const struct last_words *words = &suspect->words;
    auto_free char *message = describe_message(words->text);
    if (words->is_error)
        finding_add_evidence(finding, "its last error was%s", message);
    return true;
}
