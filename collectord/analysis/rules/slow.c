/*
 * The job goes on, but again and again its ranks wait for a few. Those are the ones that wait
 * least, in whichever group, so no clocks are compared.
 */
#include <sys/param.h>

#include "collectord/analysis/headline.h"
#include "collectord/analysis/rules/rules.h"
#include "collectord/analysis/waits.h"
#include "collectord/base/memory.h"
#include "collectord/model/amounts.h"

/* Of their time, by which all the others wait more than a slow rank. */
#define GAP_MIN_PERCENT 20
#define LATE_COUNT_MIN 2
/* Waits that are this much shorter than the second longest are a healthy job's own. */
#define MINOR_WAIT_FACTOR 4

struct share {
    int32_t rank;
    int percent;
};

static int64_t current_wait_ns(const struct incident_facts *facts) {
    const struct call_facts *calls = facts->calls;
    return calls->wait_count
               ? MAX(facts->time_ns - MAX(calls->waits->call.started_ns, calls->progress_ns), 0)
               : 0;
}

static int percent_waited(const struct incident_facts *facts) {
    const struct call_facts *calls = facts->calls;
    return (int)MIN(100 * ((double)calls->waited_ns + (double)current_wait_ns(facts)) /
                        (double)calls->span_ns,
                    100);
}

static int compare_shares(const void *left, const void *right) {
    const struct share *a = left;
    const struct share *b = right;
    return COMPARE(a->percent, b->percent) ?: COMPARE(a->rank, b->rank);
}

struct lateness {
    size_t count;      /* of another rank's long waits */
    size_t late_count; /* in which the slow rank's own wait was short */
    int64_t total_ns;
};

static int64_t own_wait_ns(const struct call_facts *calls, const struct past_wait *wait) {
    for (size_t i = 0; wait->sequence && i < calls->long_wait_count; i++)
        if (calls->long_waits[i].group_key == wait->group_key &&
            calls->long_waits[i].sequence == wait->sequence)
            return calls->long_waits[i].ns;
    return 0;
}

/* By the waits of one other rank, in the groups that the two share. */
static struct lateness lateness_of(const struct call_facts *slow, const struct call_facts *other) {
    struct lateness lateness = {0};
    for (size_t i = 0; other->long_wait_count > 1 && i < other->long_wait_count; i++) {
        const struct past_wait *wait = &other->long_waits[i];
        if (wait->ns < other->long_waits[1].ns / MINOR_WAIT_FACTOR ||
            (wait->sequence && !call_facts_group(slow, wait->group_key)))
            continue;
        int64_t lead_ns = wait->ns - own_wait_ns(slow, wait);
        lateness.count++;
        lateness.late_count += lead_ns > wait->ns / 2;
        lateness.total_ns += lead_ns > wait->ns / 2 ? lead_ns : 0;
    }
    /* One stall does not make a rank slow. */
    return lateness.total_ns > 0 && other->long_waits[0].ns <= lateness.total_ns * 3 / 4
               ? lateness
               : (struct lateness){0};
}

bool rule_slow(const struct job *job, struct finding *finding) {
    const struct waits *waits = job->waits[finding->moment];
    auto_free struct share *shares = xcalloc(job->size + 1, sizeof *shares);
    size_t count = 0;
    for (size_t i = 0; i < job->size; i++)
        if (waits->ranks[i].facts && waits->ranks[i].facts->calls->span_ns)
            shares[count++] = (struct share){(int32_t)i, percent_waited(waits->ranks[i].facts)};
    qsort(shares, count, sizeof *shares, compare_shares);
    size_t slow_count = 1;
    while (slow_count < count &&
           shares[slow_count].percent - shares[slow_count - 1].percent < GAP_MIN_PERCENT)
        slow_count++;
    if (2 * slow_count > count)
        return false;
    const struct incident_facts *slow = waits->ranks[shares->rank].facts;
    struct lateness lateness = {0};
    for (size_t i = slow_count; i < count; i++) {
        struct lateness each = lateness_of(slow->calls, waits->ranks[shares[i].rank].facts->calls);
        lateness = each.total_ns > lateness.total_ns ? each : lateness;
    }
    if (lateness.late_count < LATE_COUNT_MIN)
        return false;
    for (size_t i = 0; i < slow_count; i++)
        finding_add_suspect(finding, (size_t)shares[i].rank);
    char time[AMOUNT_TEXT_SIZE];
    auto_free char *line = describe_stuck_line(&job->ranks[slow->rank], finding->moment);
    finding->cause = CAUSE_SLOW;
    finding->confidence = CONFIDENCE_LIKELY;
    finding->headline =
        string_printf("rank %d on %s arrived last at %zu of %zu long waits, by %s on average%s%s",
                      slow->rank, slow->host, lateness.late_count, lateness.count,
                      duration_text(lateness.total_ns / (int64_t)lateness.late_count, time),
                      *line ? ", and is" : "", line);
    finding_add_evidence(
        finding, "it waited for %d%% of the last %s, and the other ranks for at least %d%%",
        shares->percent, duration_text(slow->calls->span_ns, time), shares[slow_count].percent);
    return true;
}
