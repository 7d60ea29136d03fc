#include "collectord/model/frame_text.h"

#include <string.h>

#include "collectord/base/memory.h"
#include "collectord/model/frames.h"

#define GIST_FRAMES 3

char *frame_short_function(const struct stack_frame *frame) {
    const char *function = frame->function;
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
