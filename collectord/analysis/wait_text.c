#include "collectord/analysis/wait_text.h"

#include <sys/param.h>

#include "collectord/analysis/headline.h"
#include "collectord/base/memory.h"
#include "collectord/base/string_index.h"
#include "collectord/model/amounts.h"
#include "collectord/model/call_text.h"

#define CLAUSES_PER_SIDE 2

char *describe_wait(const struct rank_waits *own) {
    const struct wait *wait = own->items;
    const struct group_count *group =
        call_facts_group(own->facts->calls, call_group_key(&wait->call));
    struct library_call call = wait->call.call;
    struct recent_call recent;
    auto_free char *name = NULL;
    if (!call.name && group && group_find_recent(group, call.sequence, &recent)) {
        call.name = name =
            xstrndup(recent.word, min_size(recent.length, strcspn(recent.word, "@")));
        call.bytes = optional_if(recent.bytes >= 0, recent.bytes);
    }
    call.name = call.name
                    ?: call.direction == DIRECTION_SENDS  ? "a send"
                   : call.direction == DIRECTION_RECEIVES ? "a receive"
                                                          : "collective";
    if (call.direction != DIRECTION_NONE && wait->peer >= 0)
        *(call.direction == DIRECTION_SENDS ? &call.to : &call.from) =
            optional_if(true, wait->peer);
    return call_text(&call, group ? group->name : "", true);
}

/* Ranks of which the same is to be said. */
struct clause {
    char *text;
    struct rank_list ranks;
    int64_t ns;     /* the shortest of their waits */
    bool is_direct; /* they wait for a suspect */
};

struct clauses {
    struct string_index texts;
    struct clause *items;
    size_t count;
};

static struct clause *add_to_clause(struct clauses *clauses, const char *key, const char *text,
                                    size_t rank) {
    size_t index = string_index_add(&clauses->texts, key);
    if (index >= clauses->count)
        *array_push(clauses->items, clauses->count) =
            (struct clause){.text = xstrdup(text), .ns = INT64_MAX};
    rank_list_add(&clauses->items[index].ranks, (int32_t)rank);
    return &clauses->items[index];
}

static void clauses_done(struct clauses *clauses) {
    for (size_t i = 0; i < clauses->count; i++) {
        free(clauses->items[i].text);
        rank_list_done(&clauses->items[i].ranks);
    }
    free(clauses->items);
    string_index_done(&clauses->texts);
}

static int compare_clauses(const void *left, const void *right) {
    const struct clause *a = left;
    const struct clause *b = right;
    return COMPARE(b->is_direct, a->is_direct) ?: COMPARE(b->ranks.count, a->ranks.count)
                                                  ?: COMPARE(a->ranks.ranks[0], b->ranks.ranks[0]);
}

static char *add_clauses(char *headline, struct clauses *clauses, bool of_waits) {
    size_t left_out = 0;
    if (clauses->count)
        qsort(clauses->items, clauses->count, sizeof *clauses->items, compare_clauses);
    for (size_t i = 0; i < clauses->count; i++) {
        const struct clause *clause = &clauses->items[i];
        left_out += i < CLAUSES_PER_SIDE ? 0 : clause->ranks.count;
        if (i >= CLAUSES_PER_SIDE)
            continue;
        char time[AMOUNT_TEXT_SIZE];
        bool is_one = clause->ranks.count == 1;
        auto_free char *who = rank_list_phrase(&clause->ranks);
        const char *place = strchr(clause->text, '\n');
        auto_free char *what = of_waits
                                   ? string_printf("%s waited %s in %s", is_one ? "has" : "have",
                                                   duration_text(clause->ns, time), clause->text)
                                   : string_printf("%.*s%s%s", (int)(place - clause->text),
                                                   clause->text, is_one ? "is" : "are", place + 1);
        headline = reconcat(headline, headline, *headline ? "; " : "", who, " ", what, NULL);
    }
    auto_free char *rest = string_printf("; %zu more %s elsewhere", left_out,
                                         of_waits ? (left_out == 1 ? "waits" : "wait")
                                                  : (left_out == 1 ? "is" : "are"));
    return left_out ? reconcat(headline, headline, rest, NULL) : headline;
}

/* How far a rank has come, in the terms of the call that waits for it. */
static char *describe_progress(const struct rank_waits *own, const struct wait *first) {
    const struct call_facts *calls = own->facts ? own->facts->calls : NULL;
    const struct group_count *group =
        first->call.call.sequence ? call_facts_group(calls, call_group_key(&first->call)) : NULL;
    if (group && group->sequence)
        return string_printf("%s #%ld and ", group->is_queued || own->count ? "called" : "finished",
                             group->sequence);
    return calls && calls->text && calls->current.call.state == CALL_FINISHED
               ? concat("finished ", calls->text, " and ", NULL)
               : xstrdup("");
}

static char *add_suspects(char *headline, const struct job *job, const struct finding *finding,
                          const struct wait *first) {
    __attribute__((cleanup(clauses_done))) struct clauses clauses = {0};
    for (size_t i = 0; i < finding->suspects.count; i++) {
        size_t rank = (size_t)finding->suspects.ranks[i];
        auto_free char *progress =
            describe_progress(&job->waits[finding->moment]->ranks[rank], first);
        auto_free char *line = describe_stuck_line(&job->ranks[rank], finding->moment);
        /* The verb goes at the line break. */
        auto_free char *text = concat(progress, "\n", *line ? line : " in no recorded call", NULL);
        add_to_clause(&clauses, text, text, rank);
    }
    return add_clauses(headline, &clauses, false);
}

static char *add_unrecorded(char *headline, const struct job *job, enum moment moment) {
    __attribute__((cleanup(clauses_done))) struct clauses clauses = {0};
    for (size_t i = 0; i < job->size; i++) {
        const struct stack_thread *thread = job->waits[moment]->ranks[i].is_unrecorded
                                                ? &job->ranks[i].at[moment]->stack.thread
                                                : NULL;
        if (!thread || !thread->frame_count)
            continue;
        auto_free char *text =
            concat("\n in ", thread->frames[0]->function, ", which is not recorded", NULL);
        add_to_clause(&clauses, text, text, i);
    }
    return add_clauses(headline, &clauses, false);
}

char *headline_of_waits(const struct job *job, const struct finding *finding) {
    const struct waits *waits = job->waits[finding->moment];
    __attribute__((cleanup(clauses_done))) struct clauses clauses = {0};
    for (size_t i = 0; i < waits->size; i++) {
        const struct rank_waits *own = &waits->ranks[i];
        if (!own->count || (finding->ranks[i].state == RANK_SUSPECT && !own->is_long) ||
            (finding->ranks[i].state == RANK_SUSPECT && own->is_elsewhere))
            continue;
        /* Groups may share a name. */
        auto_free char *text = describe_wait(own);
        auto_free char *key = string_printf("%lx %s", call_group_key(&own->items->call), text);
        struct clause *clause = add_to_clause(&clauses, key, text, i);
        clause->ns = MIN(clause->ns, own->items->ns);
        clause->is_direct |=
            own->items->peer >= 0 && finding->ranks[own->items->peer].state == RANK_SUSPECT;
    }
    char *headline = add_clauses(xstrdup(""), &clauses, true);
    if (!finding->suspects.count || !clauses.count)
        return add_unrecorded(headline, job, finding->moment);
    auto_free char *who = rank_list_phrase(&finding->suspects);
    return finding_suspect(finding)
               ? add_suspects(headline, job, finding,
                              waits->ranks[clauses.items->ranks.ranks[0]].items)
               : reconcat(headline, headline, "; nothing is known of ", who,
                          ", which they wait for", NULL);
}
