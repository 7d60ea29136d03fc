#include "collectord/model/record.h"

#include <time.h>

#include "collectord/base/memory.h"
#include "collectord/model/fields.h"
#include "collectord/model/summary.h"
#include "shm/base/clock.h"
#include "shm/base/text.h"

/* NOLINTBEGIN(misc-no-recursion): as deep as the tables nest */

/* Most texts of a summary are empty, and share this. */
static const char no_text[] = "";

const char *stored_text_copy(const char *text) {
    return text && *text ? xstrdup(text) : no_text;
}

const char *stored_text(const char *bytes) {
    size_t length = bytes ? strlen(bytes) : 0;
    auto_free char *buffer = xmalloc(4 * length + 1);
    struct text escaped = text_over(buffer, 4 * length + 1);
    if (length)
        text_append_escaped(&escaped, bytes, length);
    return stored_text_copy(escaped.data);
}

void stored_text_free(const char *text) {
    if (text != no_text)
        free((char *)text);
}

void stored_text_set(const char **text, const char *bytes) {
    const char *old = *text;
    *text = stored_text(bytes);
    stored_text_free(old);
}

/* No escape has capitals, and version 0.1.0 stored a program's own \xAB as it was. */
static bool is_escape_digit(char c) {
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f');
}

char *unescape(const char *text) {
    char *bytes = xstrdup(text);
    char *out = bytes;
    for (; *text; text++) {
        if (text[0] == '\\' && text[1] == 'x' && is_escape_digit(text[2]) &&
            is_escape_digit(text[3])) {
            *out++ = (char)strtol((char[]){text[2], text[3], '\0'}, NULL, 16);
            text += 3;
        } else {
            *out++ = *text;
        }
    }
    *out = '\0';
    return bytes;
}

int64_t stored_time_ns(const char *text) {
    struct tm parts = {0};
    const char *fraction = strptime(text, "%Y-%m-%dT%H:%M:%S.", &parts);
    if (!fraction)
        return 0;
    time_t seconds = timegm(&parts);
    /* Never 0, which stands for no time. */
    return (int64_t)min_size(seconds < 1 ? 1 : (size_t)seconds, UINT32_MAX) * NS_PER_SECOND +
           (int64_t)(strtoull(fraction, NULL, 10) % NS_PER_SECOND);
}

struct values field_values(const struct field *field, const void *record) {
    char *member = (char *)record + field->offset;
    if (field->shape == SHAPE_VALUE)
        return (struct values){member, 1};
    struct values values;
    memcpy(&values.first, member, sizeof values.first);
    values.count = field->shape == SHAPE_POINTER
                       ? values.first != NULL
                       : *(const size_t *)((const char *)record + field->count_offset);
    return values;
}

struct values field_allocate(const struct field *field, void *record, size_t count) {
    if (field->shape == SHAPE_VALUE)
        return field_values(field, record);
    struct values values = {0};
    /* One by one, so that array_push() can add more. */
    while (values.count < count)
        array_push_bytes(&values.first, &values.count, field->size);
    memcpy((char *)record + field->offset, &values.first, sizeof values.first);
    if (field->shape == SHAPE_LIST)
        *(size_t *)((char *)record + field->count_offset) = count;
    return values;
}

/* A value of these kinds is so many pointers to text, and nothing else. */
static size_t text_count(const struct field *field) {
    return field->kind == KIND_TEXT ? 1 : field->kind == KIND_NAMED_TEXT ? 2 : 0;
}

/* Gives a bitwise copy of a record its own memory. */
static void duplicate_members(const struct record_type *type, void *record) {
    json_incref(*(void **)record);
    for (const struct field *field = type->fields; field < type->fields + type->field_count;
         field++) {
        struct values shared = field_values(field, record);
        struct values own = field_allocate(field, record, shared.count);
        if (own.first != shared.first && own.count)
            memcpy(own.first, shared.first, own.count * field->size);
        const char **texts = (const char **)own.first;
        for (size_t i = 0; i < own.count * text_count(field); i++)
            texts[i] = stored_text_copy(texts[i]);
        for (size_t i = 0; field->type && i < own.count; i++)
            duplicate_members(field->type, own.first + i * field->size);
    }
}

void record_init(const struct record_type *type, void *record) {
    memset(record, 0, type->size);
    duplicate_members(type, record);
}

void *record_new(const struct record_type *type) {
    void *record = xmalloc(type->size);
    record_init(type, record);
    return record;
}

void *record_copy(const struct record_type *type, const void *record) {
    void *copy = record ? xmemdup(record, type->size, type->size) : NULL;
    if (copy)
        duplicate_members(type, copy);
    return copy;
}

void record_done(const struct record_type *type, void *record) {
    json_decref(*(void **)record);
    for (const struct field *field = type->fields; field < type->fields + type->field_count;
         field++) {
        struct values values = field_values(field, record);
        for (size_t i = 0; i < values.count * text_count(field); i++)
            stored_text_free(((const char **)values.first)[i]);
        for (size_t i = 0; field->type && i < values.count; i++)
            record_done(field->type, values.first + i * field->size);
        if (field->shape != SHAPE_VALUE)
            free(values.first);
    }
}

void record_free(const struct record_type *type, void *record) {
    if (record)
        record_done(type, record);
    free(record);
}

static bool value_equal(const struct field *field, const void *a, const void *b) {
    if (field->type)
        return record_equal(field->type, a, b);
    /* These have padding. */
    if (field->kind == KIND_OPTIONAL || field->kind == KIND_ADDRESS) {
        struct optional both[2];
        memcpy(&both[0], a, sizeof *both);
        memcpy(&both[1], b, sizeof *both);
        return both[0].known == both[1].known && (!both[0].known || both[0].value == both[1].value);
    }
    for (size_t i = 0; i < text_count(field); i++)
        if (strcmp(((const char *const *)a)[i] ?: "", ((const char *const *)b)[i] ?: "") != 0)
            return false;
    return text_count(field) || memcmp(a, b, field->size) == 0;
}

bool field_equal(const struct field *field, const void *a, const void *b) {
    struct values left = field_values(field, a);
    struct values right = field_values(field, b);
    for (size_t i = 0; i < min_size(left.count, right.count); i++)
        if (!value_equal(field, left.first + i * field->size, right.first + i * field->size))
            return false;
    return left.count == right.count;
}

bool record_equal(const struct record_type *type, const void *a, const void *b) {
    for (size_t i = 0; i < type->field_count; i++)
        if (!field_equal(&type->fields[i], a, b))
            return false;
    const json_t *stored[] = {*(void *const *)a, *(void *const *)b};
    return !stored[0] || !stored[1] || json_equal(stored[0], stored[1]);
}

/* NOLINTEND(misc-no-recursion) */
