/* The line with which a runtime has ended the process, and the place that it names. */
#include <signal.h>

#include "collectord/model/dying_messages.h"
#include "collectord/model/frames.h"
#include "collectord/worker/findings/inquiry.h"

#define RUST_PANIC_CODE 101

static void set_place(struct summary *summary, const char *file, size_t length, long line) {
    auto_free char *name = xstrndup(file, length);
    if (line <= 0)
        return;
    record_free(&source_place_record, summary->place);
    summary->place = record_new(&source_place_record);
    summary->place->file = stored_text(name);
    summary->place->line = line;
}

/* The stack has been unwound by the time of the exit. The place ends the line in every version. */
static void set_panic(struct summary *summary, const char *line, const char *next) {
    bool has_next = next && line[strlen(line) - 1] == ':';
    auto_free char *text = concat(line, has_next ? " " : "", has_next ? next : "", NULL);
    stored_text_set(&summary->dying_message, text);
    const char *file = strrchr(line, ' ') + 1;
    const char *colon = strchr(file, ':');
    if (colon && !summary->signal)
        set_place(summary, file, (size_t)(colon - file), strtol(colon + 1, NULL, 10));
}

/* Such a panic only passes an earlier one on. */
static bool follows_panic(const char *message) {
    static const char *const texts[] = {"Any { .. }", "a scoped thread panicked", "PoisonError",
                                        "cannot unwind", "panic in a destructor"};
    for (size_t i = 0; message && i < ARRAY_SIZE(texts); i++)
        if (strstr(message, texts[i]))
            return true;
    return false;
}

/* What the end has been, since a program may print such a line, or survive it. */
static bool fits_end(const struct inquiry *inquiry, enum dying_message kind) {
    const struct summary *summary = inquiry->summary;
    const struct stack_thread *thread = inquiry->capture->first_thread;
    if (summary->signal != SIGABRT)
        return summary->end == END_EXIT &&
               (kind == DYING_BEFORE_EXIT ||
                (kind == DYING_PANIC && summary->exit_code.value == RUST_PANIC_CODE));
    bool is_own_abort = false;
    bool is_in_panic = false;
    for (size_t i = 0; thread && i + 1 < thread->frame_count; i++) {
        if (strcmp(thread->frames[i]->function, "abort") == 0)
            is_own_abort = frame_is_own(thread->frames[i + 1]);
        is_in_panic |= strstr(thread->frames[i]->function, "panic_") != NULL;
    }
    return kind == DYING_PANIC ? is_in_panic : kind == DYING_BEFORE_ABORT && !is_own_abort;
}

void find_dying_message(struct inquiry *inquiry) {
    struct summary *summary = inquiry->summary;
    if (inquiry->device_assert)
        stored_text_set(&summary->dying_message, inquiry->device_assert);
    bool is_known = *summary->dying_message || summary->place;
    const char *line;
    for (size_t age = 0; !is_known && (line = inquiry_line(inquiry, age)); age++) {
        enum dying_message kind = dying_message_of(line);
        const char *next = age ? inquiry_line(inquiry, age - 1) : NULL;
        if (!fits_end(inquiry, kind))
            continue;
        if (kind == DYING_PANIC)
            set_panic(summary, line, next);
        else
            stored_text_set(&summary->dying_message, line);
        is_known = kind != DYING_PANIC || !follows_panic(next);
    }
}
