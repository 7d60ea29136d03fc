/* How keys.c describes a record to record.c and codec.c. */
#pragma once

#include <jansson.h>

#include "collectord/model/record.h"

/* What a value is, in its struct and in JSON. */
enum value_kind {
    KIND_TEXT,
    KIND_BOOL,
    KIND_INTEGER,
    KIND_COUNT,
    KIND_OPTIONAL,
    KIND_TIME,
    KIND_HEX,
    KIND_ADDRESS,
    KIND_SIGNAL,
    KIND_COMMUNICATOR,
    KIND_ENUM,
    KIND_NAMED_TEXT, /* a list of these is an object */
    KIND_RECORD,
};

enum field_shape {
    SHAPE_VALUE,
    SHAPE_POINTER,
    SHAPE_LIST,
};

/* What is written for a value that is "", 0, false or unknown. */
enum if_empty {
    EMPTY_AS_NULL,
    EMPTY_WRITTEN,
    EMPTY_LEFT_OUT,
};

struct field {
    const char *key;
    size_t offset;
    size_t size; /* of one value */
    enum value_kind kind;
    enum if_empty if_empty;
    enum field_shape shape;
    int unnamed;                    /* an enum's value for any other name */
    size_t count_offset;            /* of a list */
    const struct record_type *type; /* of KIND_RECORD */
    const char *const *names;       /* of KIND_ENUM; they may have gaps */
    size_t name_count;
    bool (*is_written)(const void *record); /* NULL: always */
};

struct record_type {
    size_t size;
    const struct field *fields; /* in the order of the file */
    size_t field_count;
    /* Sets the members that have no key, and those that an earlier release did not write. */
    void (*after_decoding)(void *record, const json_t *json);
    bool forgets_stored;
};

/* A field's values in one record: one, or for a pointer none or one, or a list's. */
struct values {
    char *first;
    size_t count;
};

struct values field_values(const struct field *field, const void *record);
/* Gives a pointer or a list that many values, which are zeros. */
struct values field_allocate(const struct field *field, void *record, size_t count);
bool field_equal(const struct field *field, const void *a, const void *b);
