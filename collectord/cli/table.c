#include "collectord/cli/table.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "collectord/base/memory.h"
#include "collectord/cli/json_output.h"
#include "collectord/cli/screen.h"
#include "collectord/model/codec.h"
#include "collectord/store/secrets/redaction.h"
#include "shm/base/text.h"

#define GAP 2
/* CSV is for programs, and has more digits. */
#define EXTRA_DECIMALS 2

#define EACH_COLUMN(column, table)                       \
    const struct column *column = (table)->columns;      \
    (column) < (table)->columns + (table)->column_count; \
    (column)++

#define NUMBER_SIZE 64

/* With a NULL row, returns the heading. A number is written into `number`. */
static const char *cell_text(const struct column *column, const struct cell *row,
                             enum table_format format, char number[NUMBER_SIZE]) {
    bool is_csv = format == TABLE_CSV;
    if (!row)
        return is_csv ? column->key : column->title;
    const struct cell *cell = &row[column->cell];
    if (cell->kind == CELL_TEXT)
        return cell->text;
    if (cell->kind == CELL_EMPTY)
        return is_csv ? "" : "-";
    if (cell->kind == CELL_INTEGER)
        snprintf(number, NUMBER_SIZE, "%" PRId64, cell->integer);
    else
        snprintf(number, NUMBER_SIZE, "%.*f", column->decimals + is_csv * EXTRA_DECIMALS,
                 cell->real);
    return number;
}

/* For the formats that bypass screen.c, does its escaping and counting. The caller frees it. */
static char *printable_cell(const struct column *column, const struct cell *row,
                            enum table_format format) {
    char number[NUMBER_SIZE];
    const char *text = cell_text(column, row, format, number);
    size_t length = strlen(text);
    redaction_note_shown(text, length);
    struct text safe = text_over(xmalloc(4 * length + 1), 4 * length + 1);
    text_append_printable(&safe, text, length);
    return safe.data;
}

static void put_csv_text(const char *text) {
    /* A spreadsheet would run such a cell as a formula. */
    const char *start = text + strspn(text, " ");
    const char *guard = *start && strchr("=+-@", *start) ? "'" : "";
    /* Where the comma is the decimal mark, a spreadsheet splits at semicolons. */
    const char *quote = strpbrk(text, ",;\"") ? "\"" : "";
    printf("%s%s", quote, guard);
    for (; *text; text++) {
        if (*text == '"')
            putchar('"');
        putchar(*text);
    }
    fputs(quote, stdout);
}

static void put_csv_row(const struct table *table, const struct cell *row) {
    for (EACH_COLUMN(column, table)) {
        auto_free char *text = printable_cell(column, row, TABLE_CSV);
        fputs(column == table->columns ? "" : ",", stdout);
        put_csv_text(text);
    }
    putchar('\n');
}

static void put_markdown_row(const struct table *table, const struct cell *row) {
    for (EACH_COLUMN(column, table)) {
        if (!column->title)
            continue;
        auto_free char *text = printable_cell(column, row, TABLE_MARKDOWN);
        fputs("| ", stdout);
        for (const char *at = text; *at; at++) {
            bool is_in_word = *at == '_' && at > text && isalnum((unsigned char)at[-1]) &&
                              isalnum((unsigned char)at[1]);
            if (strchr("\\`*_[]<>|&~$", *at) && !is_in_word)
                putchar('\\');
            putchar(*at);
        }
        putchar(' ');
    }
    puts("|");
}

static void put_markdown_rule(const struct table *table) {
    for (EACH_COLUMN(column, table))
        if (column->title)
            fputs(column->is_left_aligned ? "|---" : "|--:", stdout);
    puts("|");
}

/* The column that an aligned table has at its end. */
static const struct column *last_column(const struct table *table) {
    const struct column *last = NULL;
    for (EACH_COLUMN(column, table))
        last = column->title && column->is_left_aligned ? column : last;
    return last;
}

static void put_aligned_row(const struct table *table, const struct cell *row, const size_t *widths,
                            struct screen *screen) {
    enum style style = row ? STYLE_PLAIN : STYLE_STRONG;
    const struct column *last = last_column(table);
    char number[NUMBER_SIZE];
    size_t start = 0;
    for (EACH_COLUMN(column, table)) {
        if (!column->title || column == last)
            continue;
        size_t width = widths[column - table->columns];
        const char *text = cell_text(column, row, TABLE_ALIGNED, number);
        screen_pad_to(screen, start + (column->is_left_aligned ? 0 : width - text_width(text)));
        screen_put(screen, style, text);
        start += width + GAP;
    }
    screen_pad_to(screen, start);
    screen_put(screen, style, last ? cell_text(last, row, TABLE_ALIGNED, number) : "");
    screen_end_line(screen);
}

/* NULL, which stands for the heading, one past the last row. */
static const struct cell *row_at(const struct table *table, size_t index) {
    return index < table->row_count ? table->cells + index * table->row_length : NULL;
}

static size_t *measure(const struct table *table) {
    size_t *widths = xcalloc(table->column_count, sizeof *widths);
    for (EACH_COLUMN(column, table)) {
        size_t *widest = &widths[column - table->columns];
        bool is_padded = column->title && column != last_column(table);
        for (size_t i = 0; is_padded && i <= table->row_count; i++) {
            char number[NUMBER_SIZE];
            size_t width = text_width(cell_text(column, row_at(table, i), TABLE_ALIGNED, number));
            *widest = width > *widest ? width : *widest;
        }
    }
    return widths;
}

static json_t *cell_json(const struct cell *cell) {
    if (cell->kind == CELL_REAL)
        return json_real(cell->real);
    if (cell->kind != CELL_TEXT)
        return json_integer_if(cell->kind == CELL_INTEGER, cell->integer);
    /* A damaged log may hold bytes that are not UTF-8. */
    json_t *string = json_string(cell->text);
    return string ? string : json_text(cell->text);
}

static void print_json_rows(const struct table *table) {
    json_auto_t *object = json_object();
    for (size_t i = 0; i < table->row_count; i++) {
        for (EACH_COLUMN(column, table))
            json_object_set_new_nocheck(object, column->key,
                                        cell_json(&row_at(table, i)[column->cell]));
        print_json(object);
    }
}

static void put_row(const struct table *table, const struct cell *row, enum table_format format,
                    const size_t *widths, struct screen *screen) {
    if (format == TABLE_ALIGNED)
        put_aligned_row(table, row, widths, screen);
    else if (format == TABLE_MARKDOWN)
        put_markdown_row(table, row);
    else
        put_csv_row(table, row);
}

void table_print(const struct table *table, enum table_format format, bool has_header) {
    if (format == TABLE_JSON) {
        print_json_rows(table);
        return;
    }
    struct screen screen = screen_on(stdout);
    auto_free size_t *widths = format == TABLE_ALIGNED ? measure(table) : NULL;
    if (has_header)
        put_row(table, NULL, format, widths, &screen);
    if (has_header && format == TABLE_MARKDOWN)
        put_markdown_rule(table);
    for (size_t i = 0; i < table->row_count; i++)
        put_row(table, row_at(table, i), format, widths, &screen);
}
