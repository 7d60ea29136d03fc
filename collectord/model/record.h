/*
 * What the structs of the model have in common. A record is a struct that is stored as one JSON
 * object, by its table in keys.c.
 *
 * What is unknown is empty: "" for a text, 0 for a number or a time, NULL for a part, and no items
 * in a list. Where 0 is a value of its own, the number is a `struct optional`. So is whatever a
 * damaged file lacks or has with another type.
 *
 * Texts are escaped, as the files hold them, and belong to their record. A record that was decoded,
 * copied or made by record_new() has no NULL text. In one that is filled in by hand, NULL counts as
 * "". Times are nanoseconds since 1970.
 *
 * Each record starts with `stored`, which is the codec's: what it was decoded from, or NULL. That
 * is how the keys and values of a later release survive.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct optional {
    bool known;
    int64_t value; /* 0 if unknown */
};

struct optional_address {
    bool known;
    uint64_t value;
};

static inline struct optional optional_if(bool known, int64_t value) {
    return (struct optional){known, known ? value : 0};
}

static inline int64_t optional_or(struct optional number, int64_t otherwise) {
    return number.known ? number.value : otherwise;
}

/* A text for a record, from any bytes or NULL. The record frees it, or else stored_text_free(). */
const char *stored_text(const char *bytes);
/* The same from a text that is escaped already. */
const char *stored_text_copy(const char *text);
void stored_text_free(const char *text);
/* Replaces a record's text with stored_text(bytes). */
void stored_text_set(const char **text, const char *bytes);
/* The bytes that escaped text stands for. The caller frees them. */
char *unescape(const char *text);

/* Of a time as the files hold it; 0 if it is none. */
int64_t stored_time_ns(const char *text);

struct record_type;

/* With everything unknown. record_free() takes NULL. */
void *record_new(const struct record_type *type);
void record_free(const struct record_type *type, void *record);
/* The same for an item of a list, or a record on the stack. */
void record_init(const struct record_type *type, void *record);
void record_done(const struct record_type *type, void *record);

/* A deep copy, for record_free(). NULL for NULL. */
void *record_copy(const struct record_type *type, const void *record);
bool record_equal(const struct record_type *type, const void *a, const void *b);
