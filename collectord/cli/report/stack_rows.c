#include "collectord/cli/report/stack_rows.h"

#include "collectord/base/memory.h"
#include "collectord/model/frames.h"

#define CYCLE_LENGTH_MAX 8
#define REPEATS_TO_FOLD 3
#define INNER_ROWS 10
#define OUTER_ROWS 2
#define INNER_LIBRARY_ROWS 4

/* Each gives up more of the frames that are not the program's. */
enum folding {
    FOLD_NOTHING,
    FOLD_RUNTIMES,
    FOLD_LIBRARIES, /* but for the innermost few, and the one that the program has called */
    FOLD_MOST,      /* the same, with only one of the innermost */
};

struct program {
    bool is_script;
    const char *module; /* of its outermost frame */
};

static struct program program_of(const struct stack_thread *thread) {
    const struct stack_frame *own = thread_own_frame(thread);
    struct program program = {own && frame_is_script(own), ""};
    for (size_t i = 0; i < thread->frame_count; i++)
        if (frame_is_own(thread->frames[i]))
            program.module = thread->frames[i]->module;
    return program;
}

/* Native code without lines is taken for a library's, unless the stack starts in its module. */
static bool is_in_library(const struct stack_row *row, struct program program) {
    const struct stack_frame *frame = row->frame;
    if (!frame || frame_is_script(frame))
        return false;
    return !frame_is_own(frame) || frame_is_transport(frame) ||
           (program.is_script && frame_is_python(frame)) ||
           (!frame->line && (program.is_script || strcmp(frame->module, program.module) != 0));
}

static bool same_place(const struct stack_frame *a, const struct stack_frame *b) {
    return strcmp(a->function, b->function) == 0 && a->line == b->line &&
           (a->line ? strcmp(a->file, b->file) == 0 : a->address.value == b->address.value);
}

void stack_rows_done(struct stack_rows *rows) {
    for (size_t i = 0; i < rows->count; i++)
        free(rows->items[i].remark);
    free(rows->items);
}

static struct stack_rows visible_rows(const struct stack_thread *thread, bool all) {
    /* What the C runtime does before main or a thread's function is the same everywhere. */
    size_t end = thread->frame_count;
    while (!all && end > 0 && !frame_is_own(thread->frames[end - 1]))
        end--;
    struct stack_rows rows = {0};
    int64_t number = 0;
    for (size_t i = 0; i < (end ? end : thread->frame_count); i++, number++) {
        const struct stack_frame *frame = thread->frames[i];
        int64_t omitted = (int64_t)min_size(frame->omitted_before, INT32_MAX);
        if (omitted)
            array_push(rows.items, rows.count)->remark =
                string_printf("%ld frames not kept", omitted);
        number += omitted;
        if (all || !frame_is_hidden(frame))
            *array_push(rows.items, rows.count) =
                (struct stack_row){.frame = frame, .number = number};
    }
    return rows;
}

static size_t count_cycles(const struct stack_rows *rows, size_t start, size_t length) {
    size_t at = start + length;
    while (at < rows->count && rows->items[at].frame && rows->items[at - length].frame &&
           same_place(rows->items[at].frame, rows->items[at - length].frame))
        at++;
    return (at - start) / length;
}

static void fold_repeats(struct stack_rows *rows) {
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
            (struct stack_row){.remark = string_printf("%s %zu more times", what, cycles - 1)};
        free(what);
        at += cycles * length;
    }
    rows->count = kept;
}

/* Appends one row for the `count` rows at `run`, which may be the same place. */
static void append_folded(struct stack_rows *rows, const struct stack_row *run, size_t count) {
    if (count < 2) {
        if (count)
            rows->items[rows->count++] = *run;
        return;
    }
    const char *where = path_base(run->frame->module);
    for (size_t i = 0; i < count; i++)
        if (frame_is_own(run[i].frame) || strcmp(run[i].frame->module, run->frame->module) != 0)
            where = "";
    rows->items[rows->count++] = (struct stack_row){
        .remark = string_printf("%zu frames in %s", count, *where ? where : "libraries")};
}

static void fold_libraries(struct stack_rows *rows, struct program program, enum folding folding) {
    const size_t count = rows->count;
    size_t innermost_count = 0;
    while (innermost_count < count && is_in_library(&rows->items[innermost_count], program))
        innermost_count++;
    size_t room = folding == FOLD_MOST ? 1 : INNER_LIBRARY_ROWS;
    size_t folded = 0;
    rows->count = 0;
    for (size_t at = 0; at < count; at++) {
        const struct stack_row row = rows->items[at];
        bool stays = !is_in_library(&row, program) || at + 1 == innermost_count ||
                     (frame_is_own(row.frame) &&
                      (folding == FOLD_RUNTIMES || (at < innermost_count && room)));
        if (!stays) {
            folded++;
            continue;
        }
        append_folded(rows, rows->items + at - folded, folded);
        rows->items[rows->count++] = row;
        room -= room > 0;
        folded = 0;
    }
    append_folded(rows, rows->items + count - folded, folded);
}

static void shorten(struct stack_rows *rows, size_t inner) {
    if (rows->count <= inner + 1 + OUTER_ROWS)
        return;
    size_t outer = rows->count - OUTER_ROWS;
    for (size_t i = inner; i < outer; i++)
        free(rows->items[i].remark);
    rows->items[inner] =
        (struct stack_row){.remark = string_printf("%zu more lines", outer - inner)};
    memmove(rows->items + inner + 1, rows->items + outer, OUTER_ROWS * sizeof *rows->items);
    rows->count = inner + 1 + OUTER_ROWS;
}

static struct stack_rows folded_rows(const struct stack_thread *thread, size_t inner) {
    const struct program program = program_of(thread);
    /* A framework's frames would bury a script's, however much room there is. */
    for (enum folding folding = program.is_script ? FOLD_LIBRARIES : FOLD_NOTHING;; folding++) {
        struct stack_rows rows = visible_rows(thread, false);
        if (folding != FOLD_NOTHING)
            fold_libraries(&rows, program, folding);
        fold_repeats(&rows);
        if (rows.count <= inner + 1 + OUTER_ROWS || folding == FOLD_MOST) {
            shorten(&rows, inner);
            return rows;
        }
        stack_rows_done(&rows);
    }
}

struct stack_rows stack_rows_of(const struct stack_thread *thread, enum stack_detail detail) {
    struct stack_rows rows =
        detail < STACK_FOLDED
            ? visible_rows(thread, detail == STACK_WHOLE)
            : folded_rows(thread, detail == STACK_BRIEF ? INNER_ROWS / 2 : INNER_ROWS);
    if (thread->truncated)
        array_push(rows.items, rows.count)->remark =
            xstrdup(thread->frame_count ? "the callers could not be found"
                                        : "no stack: the thread was busy in the kernel");
    return rows;
}
