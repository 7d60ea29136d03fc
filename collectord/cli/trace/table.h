/* Rows of text and numbers, as an aligned table, Markdown, CSV or lines of JSON. */
#pragma once

#include "collectord/model/json_values.h"

enum table_format {
    TABLE_ALIGNED,
    TABLE_MARKDOWN,
    TABLE_CSV,
    TABLE_JSON,
};

struct column {
    const char *key;   /* in a row, and the heading in CSV */
    const char *title; /* NULL: only in CSV and JSON */
    bool is_text;
    int decimals; /* of a number that is not whole */
};

struct table {
    const struct column *columns;
    size_t column_count;
    const json_t *rows; /* objects, whose strings are escaped as stored */
};

/* The aligned table has its last text column last, since that may be of any width. */
void table_print(const struct table *table, enum table_format format, bool has_header);
