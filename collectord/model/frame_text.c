#include "collectord/model/frame_text.h"

#include <string.h>

#include "collectord/base/memory.h"
#include "collectord/model/frames.h"

#define GIST_FRAMES 3
#define NAME_LENGTH_MAX 60
#define ANONYMOUS "(anonymous namespace)"

static char *without_parameters(const char *function) {
    const char *close = strrchr(function, ')');
    if (!close)
        return xstrdup(*function ? function : "??");
    const char *open = close;
    for (int depth = 1; depth > 0 && open > function;) {
        open--;
        depth += (*open == ')') - (*open == '(');
    }
    return close - open > 1 && open > function
               ? string_printf("%.*s(...)", (int)(open - function), function)
               : xstrdup(function);
}

/* The length of the list in <> or () that starts at `start`. One with no end takes the rest. */
static size_t list_length(const char *start) {
    char close = *start == '<' ? '>' : ')';
    size_t depth = 0;
    for (const char *at = start; *at; at++) {
        depth += *at == *start;
        if (*at == close && at[-1] != '-' && --depth == 0)
            return (size_t)(at + 1 - start);
    }
    return strlen(start);
}

static char *without_lists(const char *function) {
    char *name = xmalloc(strlen(function) + 1);
    char *out = name;
    for (const char *at = function; *at;) {
        size_t list = *at == '<' || *at == '(' ? list_length(at) : 0;
        size_t kept = starts_with(at, "operator<<")  ? strlen("operator<<")
                      : starts_with(at, "operator<") ? strlen("operator<")
                      : starts_with(at, ANONYMOUS)   ? strlen(ANONYMOUS)
                      : !list                        ? 1
                      : list <= strlen("<...>")      ? list
                                                     : 0;
        out = kept ? mempcpy(out, at, kept) : stpcpy(out, *at == '<' ? "<...>" : "(...)");
        at += kept ?: list;
    }
    *out = '\0';
    return name;
}

char *frame_short_function(const struct stack_frame *frame) {
    char *name = without_parameters(frame->function);
    if (strlen(name) <= NAME_LENGTH_MAX)
        return name;
    auto_free char *longer = name;
    return without_lists(longer);
}

char *function_display_name(const char *function) {
    return strlen(function) <= NAME_LENGTH_MAX
               ? xstrdup(function)
               : frame_short_function(&(struct stack_frame){.function = function});
}

char *frame_label(const struct stack_frame *frame) {
    auto_free char *function = frame_short_function(frame);
    const char *module = path_base(frame->module);
    if (frame->line)
        return string_printf("%s (%s:%ld)", function, path_base(frame->file), frame->line);
    if (frame_is_transport(frame))
        return xstrdup(*frame->function ? function : module);
    return string_printf("%s (%s)", function, module);
}

char *thread_gist(const struct stack_thread *thread, const char *call) {
    const struct stack_frame *first = thread_own_frame(thread);
    if (!first)
        return xstrdup(thread->frame_count ? "in the C or C++ runtime"
                                           : "no stack: busy in the kernel");
    const char *callee = "";
    size_t at = 0;
    for (const struct stack_frame *frame; (frame = thread->frames[at]) != first; at++)
        if (!frame_is_hidden(frame) && (*frame->function || frame_is_transport(frame)))
            callee = *frame->function ? frame->function : path_base(frame->module);
    char *gist = xstrdup(call ? call : callee);
    for (size_t shown = 0; at < thread->frame_count && shown < GIST_FRAMES; at++) {
        if (!frame_is_own(thread->frames[at]))
            continue;
        auto_free char *label = frame_label(thread->frames[at]);
        gist = reconcat(gist, gist, *gist ? " < " : "", label, NULL);
        shown++;
    }
    return gist;
}
