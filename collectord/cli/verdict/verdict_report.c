#include "collectord/cli/verdict/verdict_report.h"

#include <unistd.h>

#include "collectord/analysis/silent_hosts.h"
#include "collectord/base/memory.h"
#include "collectord/cli/report/report.h"
#include "collectord/cli/times.h"
#include "collectord/model/amounts.h"
#include "collectord/model/frame_text.h"

#define GROUPS_MAX 6
#define GROUPS_MIN 3
#define RECORDS_MAX 8
#define RELATED_MAX 3
#define LIST_WIDTH 24

char *sentence_text(const struct sentence *sentence) {
    const char *text = sentence->text;
    const char *mark = sentence->time_ns ? strstr(text, TIME_MARK) : NULL;
    if (!mark)
        return xstrdup(text);
    char time[LOCAL_TIME_SIZE];
    return string_printf("%.*s%s%s", (int)(mark - text), text,
                         local_time_text(sentence->time_ns, time), mark + strlen(TIME_MARK));
}

static void put_evidence(struct screen *screen, const struct finding *finding) {
    static const char *const advice[ADVICE_COUNT] = {[ADVICE_FIX] = "fix the program or its input",
                                                     [ADVICE_RETRY] = "retry the job",
                                                     [ADVICE_DRAIN] = "drain"};
    for (size_t i = 0; i < finding->because_count; i++) {
        screen_put(screen, STYLE_FAINT, i ? "; " : "Because: ");
        screen_put(screen, STYLE_PLAIN, finding->because[i].text);
    }
    if (finding->because_count)
        screen_end_line(screen);
    if (finding->confidence)
        screen_printf(screen, STYLE_PLAIN, "Confidence: %s. ",
                      confidence_names[finding->confidence]);
    if (finding->advice)
        screen_printf(screen, STYLE_PLAIN, "Advice: %s", advice[finding->advice]);
    for (size_t i = 0; i < finding->suspect_hosts.count &&
                       (finding->advice == ADVICE_DRAIN || finding->suspect_hosts.count > 1);
         i++)
        screen_printf(screen, STYLE_PLAIN, "%s%s",
                      i                                 ? ", "
                      : finding->advice == ADVICE_DRAIN ? " "
                                                        : ". Hosts: ",
                      finding->suspect_hosts.names[i]);
    if (finding->confidence || finding->advice)
        screen_end_line(screen);
}

static void put_headline(struct screen *screen, const struct verdict *verdict) {
    const struct job *job = verdict->job;
    const struct incident_facts *any = &job->incidents[job->count - 1];
    screen_printf(screen, STYLE_STRONG, "Job %s", job->name);
    if (*any->launch.allocation && !starts_with(job->name, any->launch.allocation))
        screen_printf(screen, STYLE_STRONG, " in allocation %s", any->launch.allocation);
    if (any->launch.restart)
        screen_printf(screen, STYLE_STRONG, ", restart %u", any->launch.restart);
    if (any->incident->uid != geteuid())
        screen_printf(screen, STYLE_STRONG, ", uid %u", any->incident->uid);
    screen_printf(screen, STYLE_PLAIN, ", %s%zu rank%s, with incidents from %zu host%s",
                  any->launch.size > 0 || !job->size ? "" : "at least ", job->size,
                  plural(job->size), job->host_count, plural(job->host_count));
    screen_end_line(screen);
    /* The verdict is worth a few wrapped lines. */
    size_t width_max = screen->width_max;
    screen->width_max *= 4;
    bool is_dump = verdict->finding.cause == CAUSE_REQUEST;
    screen_put(screen, STYLE_STRONG,
               is_dump                                ? "When it was dumped: "
               : verdict->finding.cause == CAUSE_HANG ? "Hang: "
               : verdict->finding.cause == CAUSE_SLOW ? "Slow: "
                                                      : "Verdict: ");
    screen_put(screen, verdict->finding.suspects.count ? STYLE_ALARM : STYLE_STRONG,
               verdict->finding.headline);
    screen_end_line(screen);
    put_evidence(screen, &verdict->finding);
    screen->width_max = width_max;
}

/* Ranks that wait for a GPU all have one stack, which says nothing of the kernel. */
static void put_oldest_launch(struct screen *screen, const struct incident_facts *facts) {
    auto_free char *problem = NULL;
    auto_trace struct trace *trace = facts->has_trace && incident_load(facts->incident)
                                         ? incident_read_trace(facts->incident, &problem)
                                         : NULL;
    for (size_t i = 0; trace && i < trace->launch_count; i++) {
        if (trace->launches[i].completed_ns)
            continue;
        screen_printf(screen, STYLE_FAINT, "    oldest launch in flight in rank %d: ", facts->rank);
        screen_put(screen, STYLE_PLAIN, trace->launches[i].name);
        screen_end_line(screen);
        return;
    }
}

static void put_group(struct screen *screen, const struct rank_group *group, bool has_suspect) {
    const char *const labels[RANK_STATE_COUNT] = {
        [RANK_SUSPECT] = "also suspect", [RANK_FAILED] = has_suspect ? "failed later" : NULL};
    const struct incident_facts *first = group->first;
    auto_free char *ranks = rank_list_text(&group->members, LIST_WIDTH);
    screen_printf(screen, STYLE_STRONG, "  %s", ranks);
    if (group->state == RANK_FINISHED) {
        screen_put(screen, STYLE_PLAIN, ": exited with code 0");
        screen_end_line(screen);
        return;
    }
    if (labels[group->state] && facts_is_end(first))
        screen_printf(screen, STYLE_WARNING, " (%s: %s)", labels[group->state],
                      reason_names[first->reason]);
    else if (labels[group->state])
        screen_printf(screen, STYLE_WARNING, " (%s)", labels[group->state]);
    auto_free char *gist = first->stack.key ? thread_gist(&first->stack.thread, group->call) : NULL;
    screen_printf(screen, STYLE_PLAIN, ": %s",
                  gist          ? gist
                  : group->call ? group->call
                                : "no stack");
    if (!gist && facts_is_end(first))
        screen_put(screen, STYLE_PLAIN,
                   gist || !group->call ? "; ended before it could be copied" : "");
    screen_end_line(screen);
}

static bool is_shown_in_full(const struct verdict *verdict, const struct rank_group *group) {
    return group->members.count == 1 && group->first == finding_suspect(&verdict->finding);
}

static size_t count_other_groups(const struct verdict *verdict) {
    size_t count = 0;
    for (size_t i = 0; i < verdict->group_count; i++)
        count += !is_shown_in_full(verdict, &verdict->groups[i]);
    return count;
}

static size_t groups_max(const struct screen *screen) {
    return screen->compact ? GROUPS_MIN : GROUPS_MAX;
}

static void put_groups(struct screen *screen, const struct verdict *verdict) {
    if (!count_other_groups(verdict))
        return;
    screen_begin_section(screen);
    screen_put(screen, STYLE_STRONG,
               finding_suspect(&verdict->finding) ? "Other ranks" : "Where the ranks were");
    for (size_t i = 0; i < verdict->group_count && verdict->finding.suspects.count; i++)
        if (verdict->groups[i].state == RANK_CONSEQUENCE) {
            screen_put(screen, STYLE_PLAIN, ", saved or ended as a consequence");
            break;
        }
    screen_end_line(screen);
    size_t shown = 0;
    size_t ranks_left = 0;
    /* Further suspects come first, though they are the last groups. */
    for (int suspects = 1; suspects >= 0; suspects--)
        for (const struct rank_group *group = verdict->groups;
             group < verdict->groups + verdict->group_count; group++) {
            if ((group->state == RANK_SUSPECT) != suspects || is_shown_in_full(verdict, group))
                continue;
            bool fits = shown < (suspects ? groups_max(screen) / 2 : groups_max(screen));
            if (fits)
                put_group(screen, group, verdict->finding.suspects.count);
            /* A suspect has a whole section, and takes the room. */
            if (fits && !(screen->compact && finding_suspect(&verdict->finding)))
                put_oldest_launch(screen, group->first);
            shown += fits;
            ranks_left += fits ? 0 : group->members.count;
        }
    if (ranks_left) {
        screen_printf(screen, STYLE_FAINT,
                      "  ... %zu more ranks in %zu places; --html and --json have all", ranks_left,
                      count_other_groups(verdict) - shown);
        screen_end_line(screen);
    }
}

static void put_related(struct screen *screen, const struct job *job, const struct jobs *jobs) {
    size_t count = 0;
    for (size_t i = jobs->count; i-- > 0;) {
        const struct job *other = &jobs->items[i];
        if (!job_is_related(job, other) || !other->size || count++ >= RELATED_MAX)
            continue;
        screen_printf(screen, STYLE_PLAIN, "%s%s",
                      count == 1 ? "Other steps or restarts with incidents: " : ", ", other->name);
        if (job_has_failure(other))
            screen_put(screen, STYLE_PLAIN, " (failed)");
        if (strcmp(other->name, job->name) == 0 || other->incidents->launch.restart)
            screen_printf(screen, STYLE_PLAIN, " (as %s)", other->incidents->incident->id);
    }
    if (count > RELATED_MAX)
        screen_printf(screen, STYLE_PLAIN, " and %zu more", count - RELATED_MAX);
    if (count)
        screen_end_line(screen);
}

static void put_remarks(struct screen *screen, const struct verdict *verdict,
                        const struct jobs *jobs, const char *store) {
    screen_begin_section(screen);
    screen->width_max = 0;
    if (verdict->unknown.count) {
        auto_free char *who = rank_list_phrase(&verdict->unknown);
        __attribute__((cleanup(host_list_done))) struct host_list silent =
            job_silent_hosts(verdict->job, verdict->unknown.count);
        auto_free char *hosts = host_list_text(&silent);
        screen_printf(screen, STYLE_WARNING, "Nothing is known of %s%s%s", who,
                      silent.count ? ", on " : "", hosts);
        screen_end_line(screen);
    }
    for (size_t i = 0; i < verdict->finding.note_count; i++) {
        auto_free char *note = sentence_text(&verdict->finding.notes[i]);
        screen_put(screen, STYLE_WARNING, "Note: ");
        screen_put(screen, STYLE_PLAIN, note);
        screen_end_line(screen);
    }
    screen_put_redaction_remark(screen);
    put_related(screen, verdict->job, jobs);
    const struct incident_facts *suspect = finding_focus(&verdict->finding);
    screen_printf(screen, STYLE_FAINT,
                  "More: `afterlog show`, `log --job` and `job --html`, with %s",
                  (suspect ? suspect : verdict->job->incidents)->incident->id);
    if (store)
        screen_printf(screen, STYLE_FAINT, " --dir %s", store);
    screen_end_line(screen);
}

void verdict_print(FILE *out, const struct verdict *verdict, const struct jobs *jobs,
                   const struct report_options *options) {
    struct screen screen = report_screen(out);
    put_headline(&screen, verdict);
    const struct incident_facts *suspect = verdict->job->size
                                               ? finding_focus(&verdict->finding)
                                               : &verdict->job->incidents[verdict->job->count - 1];
    if (suspect && incident_load(suspect->incident)) {
        size_t lines_below = min_size(count_other_groups(verdict), groups_max(&screen) + 1) + 2 +
                             (verdict->unknown.count > 0) + 2 * verdict->finding.note_count;
        screen_begin_section(&screen);
        report_briefly(&screen, suspect->incident, options, RECORDS_MAX, lines_below);
    }
    put_groups(&screen, verdict);
    put_remarks(&screen, verdict, jobs, options->store);
    fflush(out);
}
