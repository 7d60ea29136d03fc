#include "collectord/cli/verdict/verdict_report.h"

#include <unistd.h>

#include "collectord/base/memory.h"
#include "collectord/cli/report/report.h"
#include "collectord/cli/report/report_stack.h"
#include "collectord/model/json_values.h"

#define GROUPS_MAX 6
#define GROUPS_MIN 3
#define RECORDS_MAX 8
#define RELATED_MAX 3
#define LIST_WIDTH 24

static void put_headline(struct screen *screen, const struct verdict *verdict) {
    const struct job *job = verdict->job;
    const struct incident_facts *any = &job->incidents[job->count - 1];
    screen_printf(screen, STYLE_STRONG, "Job %s", job->name);
    if (any->launch.restart)
        screen_printf(screen, STYLE_STRONG, ", restart %u", any->launch.restart);
    if (any->incident->uid != geteuid())
        screen_printf(screen, STYLE_STRONG, ", uid %u", any->incident->uid);
    screen_printf(screen, STYLE_PLAIN, ", %s%zu rank%s, with incidents from %zu host%s",
                  any->launch.size > 0 || !job->size ? "" : "at least ", job->size,
                  job->size == 1 ? "" : "s", verdict->host_count,
                  verdict->host_count == 1 ? "" : "s");
    screen_end_line(screen);
    /* The verdict is worth a few wrapped lines. */
    size_t width_max = screen->width_max;
    screen->width_max *= 4;
    bool is_dump = strcmp(verdict->cause, reason_names[REASON_REQUEST]) == 0;
    screen_put(screen, STYLE_STRONG,
               is_dump                                                  ? "When it was dumped: "
               : strcmp(verdict->cause, reason_names[REASON_HANG]) == 0 ? "Hang: "
                                                                        : "Verdict: ");
    screen_put(screen, verdict->suspects.count ? STYLE_ALARM : STYLE_STRONG, verdict->summary);
    screen_end_line(screen);
    screen->width_max = width_max;
}

/* Ranks that wait for a GPU all have one stack, which says nothing of the kernel. */
static void put_oldest_launch(struct screen *screen, const struct incident_facts *facts) {
    auto_free char *problem = NULL;
    json_auto_t *trace = facts->has_trace && incident_load(facts->incident)
                             ? trace_read(facts->incident, &problem)
                             : NULL;
    size_t index;
    const json_t *launch;
    json_array_foreach (json_object_get(trace, "launches"), index, launch) {
        if (member_is_set(launch, "completed"))
            continue;
        screen_printf(screen, STYLE_FAINT, "    oldest launch in flight in rank %d: ", facts->rank);
        screen_put(screen, STYLE_PLAIN, member_text(launch, "name"));
        screen_end_line(screen);
        return;
    }
}

static void put_group(struct screen *screen, const struct rank_group *group) {
    static const char *const labels[RANK_STATE_COUNT] = {
        [RANK_SUSPECT] = "also suspect", [RANK_FAILED] = "failed later"};
    const struct rank *first = group->first;
    auto_free char *ranks = rank_list_text(&group->members, LIST_WIDTH);
    screen_printf(screen, STYLE_STRONG, "  %s", ranks);
    if (first->state == RANK_FINISHED) {
        screen_put(screen, STYLE_PLAIN, ": exited with code 0");
        screen_end_line(screen);
        return;
    }
    if (labels[first->state] && facts_is_end(first->representative))
        screen_printf(screen, STYLE_WARNING, " (%s: %s)", labels[first->state],
                      reason_names[first->representative->reason]);
    else if (labels[first->state])
        screen_printf(screen, STYLE_WARNING, " (%s)", labels[first->state]);
    auto_free char *gist =
        first->stack.key ? frames_gist(first->stack.frames, rank_group_call(group)) : NULL;
    screen_printf(screen, STYLE_PLAIN, ": %s",
                  gist                     ? gist
                  : rank_group_call(group) ? rank_group_call(group)
                                           : "no stack");
    if (!gist && facts_is_end(first->representative))
        screen_put(screen, STYLE_PLAIN,
                   gist || !rank_group_call(group) ? "; ended before it could be copied" : "");
    screen_end_line(screen);
}

static bool is_shown_in_full(const struct verdict *verdict, const struct rank_group *group) {
    return group->members.count == 1 && group->first->representative == verdict_suspect(verdict);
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
               verdict_suspect(verdict) ? "Other ranks" : "Where the ranks were");
    for (size_t i = 0; i < verdict->group_count && verdict->suspects.count; i++)
        if (verdict->groups[i].first->state == RANK_CONSEQUENCE) {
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
            if ((group->first->state == RANK_SUSPECT) != suspects ||
                is_shown_in_full(verdict, group))
                continue;
            bool fits = shown < (suspects ? groups_max(screen) / 2 : groups_max(screen));
            if (fits)
                put_group(screen, group);
            /* A suspect has a whole section, and takes the room. */
            if (fits && !(screen->compact && verdict_suspect(verdict)))
                put_oldest_launch(screen, group->first->representative);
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
        screen_printf(screen, STYLE_WARNING, "Nothing is known of %s", who);
        screen_end_line(screen);
    }
    for (size_t i = 0; i < json_array_size(verdict->notes); i++) {
        screen_put(screen, STYLE_WARNING, "Note: ");
        screen_put(screen, STYLE_PLAIN, json_string_value(json_array_get(verdict->notes, i)));
        screen_end_line(screen);
    }
    screen_put_redaction_remark(screen);
    put_related(screen, verdict->job, jobs);
    const struct incident_facts *suspect = verdict_suspect(verdict);
    screen_printf(screen, STYLE_FAINT,
                  "More: `afterlog show`, `log --job` and `job --html`, with %s",
                  (suspect ? suspect : verdict->job->incidents)->incident->id);
    if (store)
        screen_printf(screen, STYLE_FAINT, " --dir %s", store);
    screen_end_line(screen);
}

void verdict_print(FILE *out, const struct verdict *verdict, const struct jobs *jobs,
                   const char *store) {
    struct screen screen = report_screen(out);
    put_headline(&screen, verdict);
    const struct incident_facts *suspect = verdict->job->size
                                               ? verdict_suspect(verdict)
                                               : &verdict->job->incidents[verdict->job->count - 1];
    if (suspect && incident_load(suspect->incident)) {
        size_t lines_below = min_size(count_other_groups(verdict), groups_max(&screen) + 1) + 2 +
                             (verdict->unknown.count > 0) + 2 * json_array_size(verdict->notes);
        screen_begin_section(&screen);
        report_briefly(&screen, suspect->incident, RECORDS_MAX, lines_below);
    }
    put_groups(&screen, verdict);
    put_remarks(&screen, verdict, jobs, store);
    fflush(out);
}
