#include "collectord/analysis/headline.h"

#include "collectord/base/memory.h"
#include "collectord/model/frame_text.h"
#include "collectord/model/frames.h"
#include <signal.h>

#define CLAUSES_PER_SIDE 2
#define MESSAGE_LENGTH_MAX 200

/* "crashed by SIGSEGV", "exited with code 3". The caller frees it. */
static char *describe_end(const struct incident_facts *facts) {
    char signal[SIGNAL_TEXT_SIZE];
    signal_text(facts->signal, signal);
    if (facts->is_mpi_abort)
        return xstrdup(facts->message ? "met a fatal MPI error" : "called MPI_Abort");
    if (facts->reason == REASON_OOM)
        return xstrdup("ran out of memory");
    if (facts->reason == REASON_CRASH && facts->signal)
        return concat("crashed by ", signal, NULL);
    if (facts->reason == REASON_CRASH || (facts->begun_ns && facts->begun_code < 0))
        return xstrdup("raised an exception");
    if (facts->reason == REASON_EXIT || facts->begun_ns) {
        int code = facts->begun_ns ? facts->begun_code : facts->exit_code;
        return string_printf("exited with code %d%s", code,
                             code                           ? ""
                             : facts->joined == LIBRARY_MPI ? " before MPI_Finalize"
                                                            : " before its peers were done");
    }
    return facts->signal         ? concat("was ended by ", signal, NULL)
           : facts_is_end(facts) ? xstrdup("ended for no known cause")
                                 : xstrdup("was stuck");
}

/* A library without debug data names no line, and the line that called it says more. */
const struct stack_frame *facts_program_frame(const struct incident_facts *facts) {
    const struct stack_thread *thread = &facts->stack.thread;
    const struct stack_frame *own = thread_own_frame(thread);
    for (size_t i = 0; own && !own->line && i < thread->frame_count; i++)
        if (thread->frames[i]->line && frame_is_own(thread->frames[i]) &&
            !frame_is_transport(thread->frames[i]))
            return thread->frames[i];
    return own;
}

char *describe_line(const struct incident_facts *facts) {
    const struct source_place *place = facts->place;
    const struct stack_frame *frame = facts_program_frame(facts);
    if (place && place->line && (!frame || !frame_is_script(frame) || facts->reason != REASON_EXIT))
        return string_printf(" in %s (%s:%ld)", place->function, path_base(place->file),
                             place->line);
    if (frame && !*frame->function && !frame->line)
        return facts->reason == REASON_EXIT ? xstrdup("")
                                            : concat(" in ", path_base(frame->module), NULL);
    auto_free char *label = frame ? frame_label(frame) : NULL;
    return label ? concat(" in ", label, NULL) : xstrdup("");
}

/* A forked worker that is idle has no line of the program's but those that it inherited. */
static const struct incident_facts *busy_child(const struct rank *rank, enum moment moment) {
    const struct incident_facts *parent = rank->at[moment];
    for (const struct incident_facts *each = rank->incidents; each < rank->incidents + rank->count;
         each++) {
        const struct stack_frame *own = facts_program_frame(each);
        if (each->is_child && each->pid != parent->pid && facts_is_at(each, moment) && own &&
            own->line && frame_is_script(own) == frame_is_python(own) &&
            !thread_has_function(&parent->stack.thread, own->function))
            return each;
    }
    return NULL;
}

char *describe_stuck_line(const struct rank *rank, enum moment moment) {
    const struct incident_facts *child = busy_child(rank, moment);
    auto_free char *line = describe_line(rank->at[moment]);
    auto_free char *child_line = child ? describe_line(child) : NULL;
    return child ? string_printf("%s, and its child, pid %d,%s", line, child->pid, child_line)
                 : xstrdup(line);
}

char *describe_message(const char *message) {
    if (!message)
        return xstrdup("");
    size_t date_length = strspn(message, "0123456789-:,./ ");
    message += date_length >= sizeof "2026-01-02 03:04" ? date_length : strspn(message, " ");
    /* Gloo's messages start with the path of its source, and end with advice that fills a screen.
     */
    const char *path = strstr(message, "[/");
    const char *after = path ? strstr(path, "] ") : NULL;
    auto_free char *text = after
                               ? string_printf("%.*s%s", (int)(path - message), message, after + 2)
                               : xstrdup(message);
    size_t length = min_size(strlen(text), MESSAGE_LENGTH_MAX);
    while (length && (text[length] & 0xc0) == 0x80)
        length--;
    return string_printf(": %.*s%s", (int)length, text, text[length] ? "..." : "");
}

char *describe_failure(const struct incident_facts *facts, const char *message) {
    auto_free char *end = describe_end(facts);
    auto_free char *line = describe_line(facts);
    auto_free char *words = describe_message(message);
    return concat(end, line, facts->gpu_error ? ", after a GPU error: " : words, facts->gpu_error,
                  NULL);
}

char *headline_of_failure(const struct finding *finding) {
    const struct incident_facts *suspect = finding_suspect(finding);
    /* A signal comes whatever the program has said. */
    bool has_said_why = !suspect->signal || suspect->signal == SIGABRT || suspect->begun_ns;
    auto_free char *failure =
        describe_failure(suspect, has_said_why ? facts_message(suspect) : NULL);
    return string_printf("%srank %d on %s %s", suspect->is_child ? "a process of " : "",
                         suspect->rank, suspect->host, failure);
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
        auto_free char *place = describe_place(group);
        headline = reconcat(headline, headline, *headline ? "; " : "", who, " ",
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
    return concat(clauses, finding->suspects.count ? "" : "; no rank stands out", NULL);
}
