/* Text, numbers and times as incidents hold them in JSON, both ways. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "collectord/model/record.h"

/* Escaped, so any bytes will do. Null for NULL or "". */
json_t *json_text(const char *text);
json_t *json_integer_if(bool known, json_int_t value);
/* No more than JSON's integers hold. */
json_t *json_count(uint64_t count);
struct keyed_value {
    const char *key;
    json_t *value;
};
/* Takes the values over. */
json_t *json_object_of(const struct keyed_value *members, size_t count);
json_t *json_hex(uint64_t value);
json_t *json_time(int64_t realtime_ns);

/* "" and 0 for what is missing or of another type. */
const char *member_text(const json_t *object, const char *key);
json_int_t member_integer(const json_t *object, const char *key);
int64_t member_time_ns(const json_t *object, const char *key);
bool member_is_set(const json_t *object, const char *key);

/* The first object in `array` whose `key` is this text, or NULL. */
const json_t *element_with(const json_t *array, const char *key, const char *text);
