#include "collectord/model/codec.h"

#include <inttypes.h>

#include "collectord/base/memory.h"
#include "collectord/model/call_text.h"
#include "collectord/model/fields.h"
#include "shm/format/collectives.h"
#include "shm/format/names.h"

json_t *json_text(const char *text) {
    const char *escaped = stored_text(text);
    json_t *json = *escaped ? json_string(escaped) : json_null();
    stored_text_free(escaped);
    return json;
}

json_t *json_integer_if(bool known, json_int_t value) {
    return known ? json_integer(value) : json_null();
}

json_t *json_object_of(const struct keyed_value *members, size_t count) {
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++)
        json_object_set_new(object, members[i].key, members[i].value);
    return object;
}

json_t *json_count(uint64_t count) {
    return json_integer((json_int_t)min_size(count, INT64_MAX));
}

static json_t *json_hex(uint64_t value) {
    return json_sprintf("0x%" PRIx64, value);
}

json_t *json_time(int64_t realtime_ns) {
    char buffer[TIME_TEXT_LENGTH + 1];
    struct text time = text_over(buffer, sizeof buffer);
    text_append_time(&time, realtime_ns);
    return json_string(time.data);
}

/* NOLINTBEGIN(misc-no-recursion): as deep as the tables nest */

static bool is_empty(const struct field *field, const void *value) {
    static const char zeros[sizeof(int64_t)];
    switch (field->kind) {
    case KIND_TEXT:
        return !*(*(const char *const *)value ?: "");
    case KIND_NAMED_TEXT:
        return !*(((const struct named_text *)value)->value ?: "");
    case KIND_OPTIONAL:
    case KIND_ADDRESS:
        return !*(const bool *)value;
    case KIND_RECORD:
        return false;
    default:
        return memcmp(value, zeros, field->size) == 0;
    }
}

static json_t *encode_value(const struct field *field, const void *value) {
    char signal[SIGNAL_TEXT_SIZE];
    if (field->if_empty != EMPTY_WRITTEN && is_empty(field, value))
        return json_null();
    switch (field->kind) {
    case KIND_TEXT:
        return json_string(*(const char *const *)value ?: "");
    case KIND_NAMED_TEXT:
        return json_string(((const struct named_text *)value)->value ?: "");
    case KIND_BOOL:
        return json_boolean(*(const bool *)value);
    case KIND_INTEGER:
        return json_integer(*(const int64_t *)value);
    case KIND_COUNT:
        return json_count(*(const uint64_t *)value);
    case KIND_OPTIONAL:
        return json_integer(((const struct optional *)value)->value);
    case KIND_TIME:
        return json_time(*(const int64_t *)value);
    case KIND_HEX:
        return json_hex(*(const uint64_t *)value);
    case KIND_ADDRESS:
        return json_hex(((const struct optional_address *)value)->value);
    case KIND_SIGNAL:
        return json_text(signal_text(*(const int *)value, signal));
    case KIND_COMMUNICATOR:
        return json_string(
            communicator_text(*(const uint64_t *)value, (char[COMMUNICATOR_TEXT_SIZE]){0}));
    case KIND_ENUM:
        return json_text(*(const unsigned *)value < field->name_count
                             ? field->names[*(const unsigned *)value]
                             : NULL);
    case KIND_RECORD:
        return record_encode(field->type, value);
    }
    return NULL;
}

static json_t *encode_field(const struct field *field, const void *record) {
    struct values values = field_values(field, record);
    if (field->shape != SHAPE_LIST)
        return values.count ? encode_value(field, values.first) : json_null();
    json_t *list = field->kind == KIND_NAMED_TEXT ? json_object() : json_array();
    for (size_t i = 0; i < values.count; i++) {
        const void *value = values.first + i * field->size;
        if (field->kind == KIND_NAMED_TEXT)
            json_object_set_new(list, ((const struct named_text *)value)->name,
                                encode_value(field, value));
        else
            json_array_append_new(list, encode_value(field, value));
    }
    return list;
}

static bool is_left_out(const struct field *field, const void *record) {
    struct values values = field_values(field, record);
    if (field->is_written && !field->is_written(record))
        return true;
    return field->if_empty == EMPTY_LEFT_OUT &&
           (field->shape == SHAPE_VALUE ? is_empty(field, values.first) : !values.count);
}

json_t *record_encode(const struct record_type *type, const void *record) {
    if (!record)
        return json_null();
    json_t *stored = *(void *const *)record;
    void *before = stored ? xmalloc(type->size) : NULL;
    if (before)
        record_decode(type, stored, before);
    json_t *object = stored ? json_copy(stored) : json_object();
    for (const struct field *field = type->fields; field < type->fields + type->field_count;
         field++) {
        if (before && field_equal(field, before, record))
            continue;
        if (is_left_out(field, record))
            json_object_del(object, field->key);
        else
            json_object_set_new_nocheck(object, field->key, encode_field(field, record));
    }
    record_free(type, before);
    return object;
}

void record_put_member(json_t *object, const struct record_type *type, const void *record,
                       const void *member) {
    for (const struct field *field = type->fields; field < type->fields + type->field_count;
         field++)
        if ((const char *)record + field->offset == member)
            json_object_set_new(object, field->key, record_encode_key(type, record, field->key));
}

json_t *record_encode_key(const struct record_type *type, const void *record, const char *key) {
    for (const struct field *field = type->fields; field < type->fields + type->field_count;
         field++) {
        if (strcmp(field->key, key) != 0)
            continue;
        json_t *value = encode_field(field, record);
        /* Such as a reason that only a later release knows. */
        json_t *stored = json_object_get(*(void *const *)record, key);
        return json_is_null(value) && stored ? json_incref(stored) : value;
    }
    return NULL;
}

static int signal_of(const char *name) {
    int signal = *name ? signal_parse(name, strlen(name)) : 0;
    if (signal < 0 && starts_with(name, "SIG"))
        signal = (int)min_size(strtoul(name + strlen("SIG"), NULL, 10), INT32_MAX);
    return signal < 0 ? 0 : signal;
}

static int enum_of(const struct field *field, const char *name) {
    for (size_t i = 0; *name && i < field->name_count; i++)
        if (field->names[i] && strcasecmp(field->names[i], name) == 0)
            return (int)i;
    return field->unnamed;
}

static void decode_value(const struct field *field, const json_t *json, void *value) {
    const char *text = json_is_string(json) ? json_string_value(json) : "";
    json_int_t number = json_integer_value(json);
    switch (field->kind) {
    case KIND_TEXT:
        *(const char **)value = stored_text_copy(text);
        break;
    case KIND_NAMED_TEXT:
        ((struct named_text *)value)->value = stored_text_copy(text);
        break;
    case KIND_BOOL:
        *(bool *)value = json_is_true(json);
        break;
    case KIND_INTEGER:
        *(int64_t *)value = number;
        break;
    case KIND_COUNT:
        *(uint64_t *)value = number < 0 ? 0 : (uint64_t)number;
        break;
    case KIND_OPTIONAL:
        *(struct optional *)value = optional_if(json_is_integer(json), number);
        break;
    case KIND_TIME:
        *(int64_t *)value = *text ? stored_time_ns(text) : 0;
        break;
    case KIND_HEX:
        *(uint64_t *)value = strtoull(text, NULL, 16);
        break;
    case KIND_ADDRESS:
        *(struct optional_address *)value =
            (struct optional_address){*text != '\0', strtoull(text, NULL, 16)};
        break;
    case KIND_SIGNAL:
        *(int *)value = signal_of(text);
        break;
    case KIND_COMMUNICATOR:
        *(uint64_t *)value = strcmp(text, WORLD_NAME) == 0 ? WORLD_ID : strtoull(text, NULL, 16);
        break;
    case KIND_ENUM:
        *(int *)value = enum_of(field, text);
        break;
    case KIND_RECORD:
        record_decode(field->type, json, value);
    }
}

static void decode_field(const struct field *field, json_t *json, void *record) {
    if (field->kind == KIND_NAMED_TEXT) {
        struct named_text *item =
            (struct named_text *)field_allocate(field, record, json_object_size(json)).first;
        const char *name;
        const json_t *value;
        json_object_foreach (json, name, value) {
            item->name = stored_text_copy(name);
            decode_value(field, value, item++);
        }
        return;
    }
    bool is_list = field->shape == SHAPE_LIST;
    struct values values =
        field_allocate(field, record, is_list ? json_array_size(json) : json_is_object(json));
    for (size_t i = 0; i < values.count; i++)
        decode_value(field, is_list ? json_array_get(json, i) : json,
                     values.first + i * field->size);
}

void record_decode(const struct record_type *type, const json_t *json, void *record) {
    memset(record, 0, type->size);
    if (json_is_object(json) && !type->forgets_stored)
        *(void **)record = json_incref((json_t *)json);
    for (size_t i = 0; i < type->field_count; i++)
        decode_field(&type->fields[i], json_object_get(json, type->fields[i].key), record);
    if (type->after_decoding)
        type->after_decoding(record, json);
}

/* NOLINTEND(misc-no-recursion) */
