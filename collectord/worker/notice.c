#include "collectord/worker/notice.h"

#include <inttypes.h>
#include <stdio.h>

#include "collectord/model/frames.h"
#include "shm/base/util.h"

static void set_text(struct notice *notice, enum notice_field field, const char *text) {
    copy_string(notice->fields[field], sizeof notice->fields[field], text);
}

static void set_number(struct notice *notice, enum notice_field field, struct optional number) {
    if (number.known)
        snprintf(notice->fields[field], sizeof notice->fields[field], "%" PRId64, number.value);
}

static void set_place(struct notice *notice, const char *function, const char *file, int64_t line) {
    set_text(notice, NOTICE_FUNCTION, function);
    set_text(notice, NOTICE_FILE, file);
    set_number(notice, NOTICE_LINE, optional_if(line, line));
}

void notice_init(struct notice *notice, const struct summary *summary,
                 const struct stack_thread *thread) {
    char signal[SIGNAL_TEXT_SIZE];
    *notice = (struct notice){.is_clean_exit = summary->end == END_CLEAN_EXIT};
    set_text(notice, NOTICE_ID, summary->id);
    set_text(notice, NOTICE_REASON, summary_reason_name(summary));
    set_text(notice, NOTICE_SIGNAL, signal_text(summary->signal, signal));
    set_number(notice, NOTICE_EXIT_CODE, summary->exit_code);
    set_number(notice, NOTICE_PID, optional_if(summary->pid, summary->pid));
    set_text(notice, NOTICE_EXECUTABLE, summary->executable);
    set_text(notice, NOTICE_JOB, summary->job);
    set_number(notice, NOTICE_RANK, summary->rank);
    const struct source_place *place = summary->place;
    const struct stack_frame *frame = thread && thread->faulting ? thread_own_frame(thread) : NULL;
    if (place)
        set_place(notice, place->function, place->file, place->line);
    else if (frame)
        set_place(notice, frame->function, frame->file, frame->line);
}
