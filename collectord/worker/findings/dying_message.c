/* The line with which a runtime has ended the process, and the place that it names. */
#include <signal.h>

#include "collectord/model/dying_messages.h"
#include "collectord/worker/findings/inquiry.h"

static void set_place(struct summary *summary, const char *file, size_t length, long line) {
    auto_free char *name = xstrndup(file, length);
    if (line <= 0)
        return;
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

void find_dying_message(struct inquiry *inquiry) {
    struct summary *summary = inquiry->summary;
    if ((summary->signal != SIGABRT && summary->end != END_EXIT) || summary->place)
        return;
    const char *line;
    for (size_t age = 0; (line = inquiry_line(inquiry, age)); age++) {
        /* Of several panics the first is the cause: the others pass it on. */
        if (is_rust_panic(line)) {
            record_free(&source_place_record, summary->place);
            summary->place = NULL;
            set_panic(summary, line, age ? inquiry_line(inquiry, age - 1) : NULL);
        } else if (!*summary->dying_message && is_dying_message(line)) {
            stored_text_set(&summary->dying_message, line);
        }
    }
}
