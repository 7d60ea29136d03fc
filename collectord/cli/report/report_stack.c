#include "collectord/cli/report/report_stack.h"

#include "collectord/base/memory.h"
#include "collectord/cli/report/stack_rows.h"
#include "collectord/model/frame_text.h"
#include "collectord/model/frames.h"

#define THREAD_GROUPS_MAX 4
#define FUNCTION_COLUMN_MAX 36

/* The function's name, without its parameters if it is wider than `width`. The caller frees it. */
static char *function_label(const struct stack_frame *frame, size_t width) {
    return *frame->function && text_width(frame->function) <= width ? xstrdup(frame->function)
                                                                    : frame_short_function(frame);
}

static void put_location(struct screen *screen, const struct stack_frame *frame, bool whole) {
    const char *file = frame->file;
    const char *module = frame->module;
    if (frame->line)
        screen_printf(screen, STYLE_PLACE, "%s:%ld", whole ? file : path_base(file), frame->line);
    else if (frame_is_python(frame))
        screen_put(screen, STYLE_PLACE, whole ? file : path_base(file));
    else if (*module)
        screen_printf(screen, STYLE_PLACE, frame->offset.known ? "%s+0x%lx" : "%s+",
                      whole ? module : path_base(module), frame->offset.value);
    else if (frame->address.known)
        screen_printf(screen, STYLE_PLACE, "0x%lx", frame->address.value);
}

/* Short of --all, once for each module but the runtimes, and only where there is room. */
static void put_build_id(struct screen *screen, const struct stack_rows *rows,
                         const struct stack_row *row, const struct report_options *options) {
    const struct stack_frame *frame = row->frame;
    if (frame->line || !*frame->build_id)
        return;
    auto_free char *text = string_printf(" (build id %s)", frame->build_id);
    bool is_needed = !options->is_brief && frame_is_own(frame) &&
                     screen->column + strlen(text) <= screen->width_max;
    for (const struct stack_row *inner = rows->items; is_needed && inner < row; inner++)
        is_needed = !inner->frame || inner->frame->line ||
                    strcmp(inner->frame->build_id, frame->build_id) != 0;
    if (options->all || is_needed)
        screen_put(screen, STYLE_FAINT, text);
}

static void put_rows(struct screen *screen, const struct stack_rows *rows,
                     const struct report_options *options) {
    size_t label_width = options->all ? SIZE_MAX : screen->width_max / 2;
    size_t number_width = 0;
    size_t function_width = 0;
    for (size_t i = 0; i < rows->count; i++) {
        if (!rows->items[i].frame)
            continue;
        auto_free char *label = function_label(rows->items[i].frame, label_width);
        if (text_width(label) > function_width && text_width(label) <= FUNCTION_COLUMN_MAX)
            function_width = text_width(label);
        number_width = (size_t)snprintf(NULL, 0, "  #%ld ", rows->items[i].number);
    }
    for (size_t i = 0; i < rows->count; i++) {
        const struct stack_row *row = &rows->items[options->reverse ? rows->count - 1 - i : i];
        if (row->frame) {
            auto_free char *label = function_label(row->frame, label_width);
            screen_printf(screen, STYLE_FAINT, "  #%ld", row->number);
            screen_pad_to(screen, number_width);
            /* A long name gives way to the place. */
            size_t width_max = screen->width_max;
            screen->width_max = width_max * 2 / 3;
            screen_put(screen, frame_is_own(row->frame) ? STYLE_STRONG : STYLE_PLAIN, label);
            screen->column =
                width_max ? min_size(screen->column, screen->width_max) : screen->column;
            screen->width_max = width_max;
            screen_pad_to(screen, number_width + function_width);
            screen_put(screen, STYLE_PLAIN, "  ");
            put_location(screen, row->frame, options->all);
            screen_put(screen, STYLE_FAINT, row->frame->inlined ? " (inlined)" : "");
            screen_put(screen, STYLE_FAINT, row->frame->guessed ? " (a guess)" : "");
            put_build_id(screen, rows, row, options);
        } else {
            screen_printf(screen, STYLE_FAINT, "  ... %s", row->remark);
        }
        screen_end_line(screen);
    }
}

static void put_thread_name(struct screen *screen, const struct stack_thread *thread) {
    screen_printf(screen, STYLE_PLAIN, "%ld", thread->tid);
    if (*thread->name)
        screen_printf(screen, STYLE_PLAIN, " \"%s\"", thread->name);
}

void report_stack(struct screen *screen, const struct stack_thread *thread,
                  const struct report_options *options) {
    auto_stack_rows struct stack_rows rows =
        stack_rows_of(thread, options->all                           ? STACK_WHOLE
                              : screen->compact || options->is_brief ? STACK_BRIEF
                                                                     : STACK_FOLDED);
    screen_begin_section(screen);
    screen_put(screen, STYLE_STRONG, "Stack of thread ");
    put_thread_name(screen, thread);
    screen_put(screen, STYLE_PLAIN, options->reverse ? ", innermost last" : ", innermost first");
    if (*thread->waits)
        screen_printf(screen, STYLE_STRONG, "; it waits %s", thread->waits);
    screen_end_line(screen);
    put_rows(screen, &rows, options);
}

/* Threads whose stacks have the same gist. */
struct thread_group {
    const struct stack_thread *first;
    char *gist;
    size_t count;
};

static void put_other_threads(struct screen *screen, const struct stacks *stacks) {
    struct thread_group groups[THREAD_GROUPS_MAX];
    size_t count = 0;
    size_t left_out = 0;
    for (size_t i = 1; i < stacks->thread_count; i++) {
        auto_free char *gist = thread_gist(&stacks->threads[i], NULL);
        size_t at = 0;
        while (at < count && strcmp(groups[at].gist, gist) != 0)
            at++;
        if (at < count)
            groups[at].count++;
        else if (count < (screen->compact ? THREAD_GROUPS_MAX / 2 : THREAD_GROUPS_MAX))
            groups[count++] = (struct thread_group){&stacks->threads[i], xstrdup(gist), 1};
        else
            left_out++;
    }
    screen_begin_section(screen);
    screen_put(screen, STYLE_STRONG, "Other threads");
    screen_end_line(screen);
    for (struct thread_group *group = groups; group < groups + count; group++) {
        screen_put(screen, STYLE_PLAIN, "  ");
        put_thread_name(screen, group->first);
        if (group->count > 1)
            screen_printf(screen, STYLE_PLAIN, " and %zu more", group->count - 1);
        screen_printf(screen, STYLE_PLAIN, ": %s", group->gist);
        screen_end_line(screen);
        free(group->gist);
    }
    if (left_out) {
        screen_printf(screen, STYLE_FAINT, "  ... %zu more threads", left_out);
        screen_end_line(screen);
    }
}

void report_stacks(struct screen *screen, const struct stacks *stacks,
                   const struct report_options *options) {
    for (size_t i = 0; i < (options->all ? stacks->thread_count : 1); i++)
        report_stack(screen, &stacks->threads[i], options);
    if (!options->all && stacks->thread_count > 1)
        put_other_threads(screen, stacks);
}

void report_awaits(struct screen *screen, const struct summary *summary, size_t lines_max) {
    size_t count = min_size(summary->await_count, lines_max ?: SIZE_MAX);
    if (!count)
        return;
    screen_begin_section(screen);
    screen_put(screen, STYLE_STRONG, "Coroutines that wait");
    if (count < summary->await_count)
        screen_printf(screen, STYLE_PLAIN, ", at %zu of %zu places", count, summary->await_count);
    screen_end_line(screen);
    for (const struct pending_await *each = summary->awaits; each < summary->awaits + count;
         each++) {
        screen_printf(screen, STYLE_PLAIN, "  %lu in ", each->count);
        screen_put(screen, STYLE_STRONG, each->function);
        screen_printf(screen, STYLE_PLACE, "  %s:%ld",
                      lines_max ? path_base(each->file) : each->file, each->line);
        screen_end_line(screen);
    }
}
