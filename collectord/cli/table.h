/* Rows of text and numbers, as an aligned table, Markdown, CSV or lines of JSON. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum table_format {
    TABLE_ALIGNED,
    TABLE_MARKDOWN,
    TABLE_CSV,
    TABLE_JSON,
};

struct cell {
    enum {
        CELL_EMPTY,
        CELL_TEXT,
        CELL_INTEGER,
        CELL_REAL,
    } kind;
    union {
        const char *text; /* escaped as stored */
        int64_t integer;
        double real;
    };
};

/* These give an empty cell unless `is_known`. */
static inline struct cell text_cell(bool is_known, const char *text) {
    return (struct cell){is_known ? CELL_TEXT : CELL_EMPTY, .text = text};
}

static inline struct cell integer_cell(bool is_known, int64_t integer) {
    return (struct cell){is_known ? CELL_INTEGER : CELL_EMPTY, .integer = integer};
}

struct column {
    size_t cell;       /* the index in a row */
    const char *key;   /* in JSON, and the heading in CSV */
    const char *title; /* NULL: only in CSV and JSON */
    bool is_left_aligned;
    int decimals; /* of a real */
};

struct table {
    const struct column *columns;
    size_t column_count;
    const struct cell *cells; /* row after row */
    size_t row_length;
    size_t row_count;
};

/* An aligned table moves its last left-aligned column to the end, since that may be very wide. */
void table_print(const struct table *table, enum table_format format, bool has_header);
