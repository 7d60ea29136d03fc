#include "collectord/cli/trace/table.h"

#include <ctype.h>

#include "collectord/base/memory.h"
#include "collectord/cli/screen.h"
#include "collectord/store/secrets/redaction.h"
#include "shm/base/text.h"

#define GAP 2
/* A program is given more digits than a reader. */
#define EXTRA_DECIMALS 2

#define EACH_COLUMN(column, table)                       \
    const struct column *column = (table)->columns;      \
    (column) < (table)->columns + (table)->column_count; \
    (column)++

/* With a NULL row, the heading. The caller frees it. */
static char *cell_text(const struct column *column, const json_t *row, enum table_format format) {
    bool is_csv = format == TABLE_CSV;
    if (!row)
        return xstrdup(is_csv ? column->key : column->title);
    const json_t *value = json_object_get(row, column->key);
    if (json_is_integer(value))
        return string_printf("%lld", json_integer_value(value));
    if (json_is_real(value))
        return string_printf("%.*f", column->decimals + is_csv * EXTRA_DECIMALS,
                             json_real_value(value));
    if (!json_is_string(value))
        return xstrdup(is_csv ? "" : "-");
    size_t size = 4 * json_string_length(value) + 1;
    struct text safe = text_over(xmalloc(size), size);
    text_append_printable(&safe, json_string_value(value), json_string_length(value));
    return safe.data;
}

static void put_csv_text(const char *text) {
    /* A spreadsheet would run it as a formula. */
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

static void put_csv_row(const struct table *table, const json_t *row) {
    for (EACH_COLUMN(column, table)) {
        auto_free char *text = cell_text(column, row, TABLE_CSV);
        fputs(column == table->columns ? "" : ",", stdout);
        put_csv_text(text);
    }
    putchar('\n');
}

static void put_markdown_row(const struct table *table, const json_t *row) {
    for (EACH_COLUMN(column, table)) {
        if (!column->title)
            continue;
        auto_free char *text = cell_text(column, row, TABLE_MARKDOWN);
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
            fputs(column->is_text ? "|---" : "|--:", stdout);
    puts("|");
}

static const struct column *widest_column(const struct table *table) {
    const struct column *last = NULL;
    for (EACH_COLUMN(column, table))
        last = column->title && column->is_text ? column : last;
    return last;
}

static void put_aligned_row(const struct table *table, const json_t *row, const size_t *widths) {
    struct screen screen = screen_on(stdout);
    enum style style = row ? STYLE_PLAIN : STYLE_STRONG;
    const struct column *last = widest_column(table);
    size_t start = 0;
    for (EACH_COLUMN(column, table)) {
        if (!column->title || column == last)
            continue;
        size_t width = widths[column - table->columns];
        auto_free char *text = cell_text(column, row, TABLE_ALIGNED);
        screen_pad_to(&screen, start + (column->is_text ? 0 : width - text_width(text)));
        screen_put(&screen, style, text);
        start += width + GAP;
    }
    auto_free char *text = last ? cell_text(last, row, TABLE_ALIGNED) : xstrdup("");
    screen_pad_to(&screen, start);
    screen_put(&screen, style, text);
    screen_end_line(&screen);
}

static size_t *measure(const struct table *table) {
    size_t *widths = xcalloc(table->column_count, sizeof *widths);
    for (EACH_COLUMN(column, table)) {
        size_t *width = &widths[column - table->columns];
        /* One past the rows is NULL, which is the heading. */
        for (size_t i = 0; column->title && i <= json_array_size(table->rows); i++) {
            auto_free char *text = cell_text(column, json_array_get(table->rows, i), TABLE_ALIGNED);
            *width = text_width(text) > *width ? text_width(text) : *width;
        }
    }
    return widths;
}

static void put_json_row(const struct table *table, const json_t *row) {
    json_auto_t *chosen = json_object();
    for (EACH_COLUMN(column, table))
        json_object_set(chosen, column->key, json_object_get(row, column->key));
    print_json(chosen);
}

static void put_row(const struct table *table, const json_t *row, enum table_format format,
                    const size_t *widths) {
    /* The other two go through screen.c, which counts. */
    if (row && (format == TABLE_MARKDOWN || format == TABLE_CSV))
        redaction_note_shown_json(row);
    if (format == TABLE_ALIGNED)
        put_aligned_row(table, row, widths);
    else if (format == TABLE_MARKDOWN)
        put_markdown_row(table, row);
    else if (format == TABLE_CSV)
        put_csv_row(table, row);
    else if (row)
        put_json_row(table, row);
}

void table_print(const struct table *table, enum table_format format, bool has_header) {
    auto_free size_t *widths = format == TABLE_ALIGNED ? measure(table) : NULL;
    if (has_header)
        put_row(table, NULL, format, widths);
    if (has_header && format == TABLE_MARKDOWN)
        put_markdown_rule(table);
    for (size_t i = 0; i < json_array_size(table->rows); i++)
        put_row(table, json_array_get(table->rows, i), format, widths);
}
