#include "collectord/cli/report/report_stack.h"

#include "collectord/base/memory.h"
#include "collectord/model/frame_text.h"
#include "collectord/model/frames.h"

#define CYCLE_LENGTH_MAX 8
#define REPEATS_TO_FOLD 3
#define INNER_ROWS 10
#define OUTER_ROWS 2
#define INNER_LIBRARY_ROWS 4
#define THREAD_GROUPS_MAX 4
#define FUNCTION_COLUMN_MAX 36

struct row {
    const struct stack_frame *frame; /* NULL: a remark */
    int64_t number;
    char *remark;
};

struct rows {
    struct row *items;
    size_t count;
};

static bool same_place(const struct stack_frame *a, const struct stack_frame *b) {
    return strcmp(a->function, b->function) == 0 && a->line == b->line &&
           (a->line ? strcmp(a->file, b->file) == 0 : a->address.value == b->address.value);
}

static void rows_done(struct rows *rows) {
    for (size_t i = 0; i < rows->count; i++)
        free(rows->items[i].remark);
    free(rows->items);
}

static struct rows visible_rows(const struct stack_thread *thread, bool all) {
    /* What the C runtime does before main or a thread's function is the same everywhere. */
    size_t end = thread->frame_count;
    while (!all && end > 0 && !frame_is_own(thread->frames[end - 1]))
        end--;
    struct rows rows = {0};
    int64_t number = 0;
    for (size_t i = 0; i < (end ? end : thread->frame_count); i++, number++) {
        const struct stack_frame *frame = thread->frames[i];
        int64_t omitted = (int64_t)min_size(frame->omitted_before, INT32_MAX);
        if (omitted)
            array_push(rows.items, rows.count)->remark =
                string_printf("%ld frames not kept", omitted);
        number += omitted;
        if (all || !frame_is_hidden(frame))
            *array_push(rows.items, rows.count) = (struct row){.frame = frame, .number = number};
    }
    return rows;
}

static size_t count_cycles(const struct rows *rows, size_t start, size_t length) {
    size_t at = start + length;
    while (at < rows->count && rows->items[at].frame && rows->items[at - length].frame &&
           same_place(rows->items[at].frame, rows->items[at - length].frame))
        at++;
    return (at - start) / length;
}

static void fold_repeats(struct rows *rows) {
    size_t kept = 0;
    for (size_t at = 0; at < rows->count;) {
        size_t length = 1;
        while (length <= CYCLE_LENGTH_MAX && count_cycles(rows, at, length) < REPEATS_TO_FOLD)
            length++;
        if (length > CYCLE_LENGTH_MAX) {
            rows->items[kept++] = rows->items[at++];
            continue;
        }
        size_t cycles = count_cycles(rows, at, length);
        memmove(rows->items + kept, rows->items + at, length * sizeof *rows->items);
        int64_t first = rows->items[kept].number;
        kept += length;
        char *what = length == 1 ? string_printf("frame #%ld repeats", first)
                                 : string_printf("frames #%ld-#%ld repeat", first,
                                                 rows->items[kept - 1].number);
        rows->items[kept++] =
            (struct row){.remark = string_printf("%s %zu more times", what, cycles - 1)};
        free(what);
        at += cycles * length;
    }
    rows->count = kept;
}

static bool is_in_library(const struct row *row) {
    return row->frame && !frame_is_script(row->frame) &&
           (frame_is_python(row->frame) || !frame_is_own(row->frame) || !row->frame->line);
}

/* A framework's frames would bury the script's. The innermost run keeps both its ends. */
static void fold_libraries(struct rows *rows) {
    size_t kept = 0;
    for (size_t at = 0; at < rows->count;) {
        size_t length = 0;
        while (at + length < rows->count && is_in_library(&rows->items[at + length]))
            length++;
        size_t head = at == 0 ? INNER_LIBRARY_ROWS : 0;
        size_t tail = at == 0;
        size_t folded = length > head + tail + 2 ? length - head - tail : 0;
        size_t start = at + head;
        for (size_t end = at + (length ? length : 1); at < end; at++) {
            if (!folded || at < start || at >= start + folded)
                rows->items[kept++] = rows->items[at];
            else if (at == start)
                rows->items[kept++] =
                    (struct row){.remark = string_printf("%zu frames in libraries", folded)};
        }
    }
    rows->count = kept;
}

/* How many rows come before the script's first frame; 0 if it has none. */
static size_t rows_above_script(const struct rows *rows) {
    for (size_t i = 0; i < rows->count; i++)
        if (rows->items[i].frame && frame_is_script(rows->items[i].frame))
            return i;
    return 0;
}

static void shorten(struct rows *rows, size_t inner) {
    if (rows->count <= inner + 1 + OUTER_ROWS)
        return;
    size_t outer = rows->count - OUTER_ROWS;
    for (size_t i = inner; i < outer; i++)
        free(rows->items[i].remark);
    rows->items[inner] = (struct row){.remark = string_printf("%zu more lines", outer - inner)};
    memmove(rows->items + inner + 1, rows->items + outer, OUTER_ROWS * sizeof *rows->items);
    rows->count = inner + 1 + OUTER_ROWS;
}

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

static void put_rows(struct screen *screen, const struct rows *rows,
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
        const struct row *row = &rows->items[options->reverse ? rows->count - 1 - i : i];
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
            if (!row->frame->line && *row->frame->build_id &&
                (options->all || !frame_is_c_runtime(row->frame)))
                screen_printf(screen, STYLE_FAINT, " (build id %s)", row->frame->build_id);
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
    struct rows rows = visible_rows(thread, options->all);
    if (!options->all) {
        const struct stack_frame *own = thread_own_frame(thread);
        if (own && frame_is_script(own))
            fold_libraries(&rows);
        fold_repeats(&rows);
        size_t inner = screen->compact || options->is_brief ? INNER_ROWS / 2 : INNER_ROWS;
        shorten(&rows, rows_above_script(&rows) < inner ? inner : rows_above_script(&rows) + 1);
    }
    if (thread->truncated)
        array_push(rows.items, rows.count)->remark =
            xstrdup(thread->frame_count ? "the callers could not be found"
                                        : "no stack: the thread was busy in the kernel");
    screen_begin_section(screen);
    screen_put(screen, STYLE_STRONG, "Stack of thread ");
    put_thread_name(screen, thread);
    screen_put(screen, STYLE_PLAIN, options->reverse ? ", innermost last" : ", innermost first");
    screen_end_line(screen);
    put_rows(screen, &rows, options);
    rows_done(&rows);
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
