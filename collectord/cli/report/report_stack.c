#include "collectord/cli/report/report_stack.h"
#include "collectord/base/memory.h"
#include "collectord/model/json_values.h"

#define CYCLE_LENGTH_MAX 8
#define REPEATS_TO_FOLD 3
#define INNER_ROWS 10
#define OUTER_ROWS 2
#define INNER_LIBRARY_ROWS 4
#define THREAD_GROUPS_MAX 4
#define GROUP_FRAMES 3
#define FUNCTION_COLUMN_MAX 36

struct row {
    const json_t *frame; /* NULL: a remark */
    json_int_t number;
    char *remark;
};

struct rows {
    struct row *items;
    size_t count;
};

static bool same_place(const json_t *a, const json_t *b) {
    const char *key = member_is_set(a, "line") ? "file" : "address";
    return strcmp(member_text(a, "function"), member_text(b, "function")) == 0 &&
           member_integer(a, "line") == member_integer(b, "line") &&
           strcmp(member_text(a, key), member_text(b, key)) == 0;
}

static void rows_done(struct rows *rows) {
    for (size_t i = 0; i < rows->count; i++)
        free(rows->items[i].remark);
    free(rows->items);
}

static struct rows visible_rows(const json_t *frames, bool all) {
    /* What the C runtime does before main or a thread's function is the same everywhere. */
    size_t end = json_array_size(frames);
    while (!all && end > 0 && !frame_is_own(json_array_get(frames, end - 1)))
        end--;
    struct rows rows = {0};
    json_int_t number = 0;
    for (size_t i = 0; i < (end ? end : json_array_size(frames)); i++, number++) {
        const json_t *frame = json_array_get(frames, i);
        json_int_t omitted =
            (json_int_t)min_size((size_t)member_integer(frame, "omitted_before"), INT32_MAX);
        if (omitted)
            array_push(rows.items, rows.count)->remark =
                string_printf("%lld frames not kept", omitted);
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
        json_int_t first = rows->items[kept].number;
        kept += length;
        char *what = length == 1 ? string_printf("frame #%lld repeats", first)
                                 : string_printf("frames #%lld-#%lld repeat", first,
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
           (frame_is_python(row->frame) || !frame_is_own(row->frame) ||
            !member_is_set(row->frame, "line"));
}

/* A framework's frames would bury the script's. Of those that it called last, both ends stay. */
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

/* 0 if there is no script. */
static size_t rows_above_script(const struct rows *rows) {
    for (size_t i = 0; i < rows->count; i++)
        if (frame_is_script(rows->items[i].frame))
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

/* Without its parameters where `width` is too little; the caller frees it. */
static char *function_label(const json_t *frame, size_t width) {
    const char *function = member_text(frame, "function");
    const char *close = strrchr(function, ')');
    if (text_width(function) <= width || !close)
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

static void put_location(struct screen *screen, const json_t *frame, bool whole) {
    const char *file = member_text(frame, "file");
    const char *module = member_text(frame, "module");
    if (member_is_set(frame, "line"))
        screen_printf(screen, STYLE_PLACE, "%s:%lld", whole ? file : path_base(file),
                      member_integer(frame, "line"));
    else if (frame_is_python(frame))
        screen_put(screen, STYLE_PLACE, whole ? file : path_base(file));
    else if (*module)
        screen_printf(screen, STYLE_PLACE, "%s+%s", whole ? module : path_base(module),
                      member_text(frame, "offset"));
    else
        screen_put(screen, STYLE_PLACE, member_text(frame, "address"));
}

static void put_rows(struct screen *screen, const struct rows *rows,
                     const struct report_options *options) {
    size_t label_width = options->all ? SIZE_MAX : screen->width_max / 2;
    size_t number_width = 0;
    size_t function_width = 0;
    for (size_t i = 0; i < rows->count; i++) {
        auto_free char *label = function_label(rows->items[i].frame, label_width);
        if (text_width(label) > function_width && text_width(label) <= FUNCTION_COLUMN_MAX)
            function_width = text_width(label);
        if (rows->items[i].frame)
            number_width = (size_t)snprintf(NULL, 0, "  #%lld ", rows->items[i].number);
    }
    for (size_t i = 0; i < rows->count; i++) {
        const struct row *row = &rows->items[options->reverse ? rows->count - 1 - i : i];
        if (row->frame) {
            auto_free char *label = function_label(row->frame, label_width);
            screen_printf(screen, STYLE_FAINT, "  #%lld", row->number);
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
            screen_put(screen, STYLE_FAINT,
                       member_is_set(row->frame, "inlined") ? " (inlined)" : "");
            if (!member_is_set(row->frame, "line") && member_is_set(row->frame, "build_id") &&
                (options->all || !frame_is_c_runtime(row->frame)))
                screen_printf(screen, STYLE_FAINT, " (build id %s)",
                              member_text(row->frame, "build_id"));
        } else {
            screen_printf(screen, STYLE_FAINT, "  ... %s", row->remark);
        }
        screen_end_line(screen);
    }
}

static void put_thread_name(struct screen *screen, const json_t *thread) {
    screen_printf(screen, STYLE_PLAIN, "%lld", member_integer(thread, "tid"));
    if (member_is_set(thread, "name"))
        screen_printf(screen, STYLE_PLAIN, " \"%s\"", member_text(thread, "name"));
}

void report_stack(struct screen *screen, const json_t *thread,
                  const struct report_options *options) {
    struct rows rows = visible_rows(json_object_get(thread, "frames"), options->all);
    if (!options->all) {
        if (frame_is_script(thread_own_frame(thread)))
            fold_libraries(&rows);
        fold_repeats(&rows);
        size_t inner = screen->compact || options->is_brief ? INNER_ROWS / 2 : INNER_ROWS;
        shorten(&rows, rows_above_script(&rows) < inner ? inner : rows_above_script(&rows) + 1);
    }
    if (member_is_set(thread, "truncated"))
        array_push(rows.items, rows.count)->remark =
            xstrdup(json_array_size(json_object_get(thread, "frames"))
                        ? "the callers could not be found"
                        : "no stack: the thread was busy in the kernel");
    screen_begin_section(screen);
    screen_put(screen, STYLE_STRONG, "Stack of thread ");
    put_thread_name(screen, thread);
    screen_put(screen, STYLE_PLAIN, options->reverse ? ", innermost last" : ", innermost first");
    screen_end_line(screen);
    put_rows(screen, &rows, options);
    rows_done(&rows);
}

char *frame_label(const json_t *frame) {
    auto_free char *function = function_label(frame, 0);
    const char *module = path_base(member_text(frame, "module"));
    if (member_is_set(frame, "line"))
        return string_printf("%s (%s:%lld)", function, path_base(member_text(frame, "file")),
                             member_integer(frame, "line"));
    if (frame_is_transport(frame))
        return xstrdup(member_is_set(frame, "function") ? function : module);
    return string_printf("%s (%s)", function, module);
}

char *frames_gist(const json_t *frames, const char *call) {
    const json_t *first = frames_own_frame(frames);
    const char *callee = NULL;
    size_t at = 0;
    for (const json_t *frame; (frame = json_array_get(frames, at)) && frame != first; at++)
        if (!frame_is_hidden(frame) &&
            (member_is_set(frame, "function") || frame_is_transport(frame)))
            callee = member_is_set(frame, "function") ? member_text(frame, "function")
                                                      : path_base(member_text(frame, "module"));
    if (!first)
        return xstrdup(json_array_size(frames) ? "in the C or C++ runtime"
                                               : "no stack: busy in the kernel");
    char *gist = xstrdup(call ? call : callee ? callee : "");
    for (size_t shown = 0; at < json_array_size(frames) && shown < GROUP_FRAMES; at++) {
        if (!frame_is_own(json_array_get(frames, at)))
            continue;
        auto_free char *label = frame_label(json_array_get(frames, at));
        gist = reconcat(gist, gist, *gist ? " < " : "", label, NULL);
        shown++;
    }
    return gist;
}

static void put_other_threads(struct screen *screen, const json_t *threads, const json_t *focus) {
    json_auto_t *groups = json_object();
    size_t index;
    json_t *thread;
    json_array_foreach (threads, index, thread) {
        auto_free char *gist =
            thread == focus ? NULL : frames_gist(json_object_get(thread, "frames"), NULL);
        if (gist && !json_object_get(groups, gist))
            json_object_set_new(groups, gist, json_array());
        if (gist)
            json_array_append(json_object_get(groups, gist), thread);
    }
    screen_begin_section(screen);
    screen_put(screen, STYLE_STRONG, "Other threads");
    screen_end_line(screen);
    size_t left = json_array_size(threads) - 1;
    size_t shown = 0;
    const char *gist;
    const json_t *members;
    json_object_foreach (groups, gist, members) {
        if (shown++ == (screen->compact ? THREAD_GROUPS_MAX / 2 : THREAD_GROUPS_MAX))
            break;
        screen_put(screen, STYLE_PLAIN, "  ");
        put_thread_name(screen, json_array_get(members, 0));
        if (json_array_size(members) > 1)
            screen_printf(screen, STYLE_PLAIN, " and %zu more", json_array_size(members) - 1);
        screen_printf(screen, STYLE_PLAIN, ": %s", gist);
        screen_end_line(screen);
        left -= json_array_size(members);
    }
    if (left) {
        screen_printf(screen, STYLE_FAINT, "  ... %zu more threads", left);
        screen_end_line(screen);
    }
}

void report_stacks(struct screen *screen, const json_t *threads, const json_t *focus,
                   const struct report_options *options) {
    report_stack(screen, focus, options);
    size_t index;
    const json_t *thread;
    json_array_foreach (threads, index, thread) {
        if (options->all && thread != focus)
            report_stack(screen, thread, options);
    }
    if (!options->all && json_array_size(threads) > 1)
        put_other_threads(screen, threads, focus);
}
