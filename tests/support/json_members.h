/* Reads the JSON that the command prints. What is missing or of another type is "", 0 or unset. */
#pragma once

#include <string.h>

#include "collectord/model/codec.h"

static inline const char *member_text(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static inline json_int_t member_integer(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static inline int64_t member_time_ns(const json_t *object, const char *key) {
    return stored_time_ns(member_text(object, key));
}

static inline bool member_is_set(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return value && !json_is_null(value) && !json_is_false(value);
}

/* The first object in `array` whose `key` is this text, or NULL. */
static inline const json_t *element_with(const json_t *array, const char *key, const char *text) {
    size_t index;
    const json_t *element;
    json_array_foreach (array, index, element) {
        if (strcmp(member_text(element, key), text) == 0)
            return element;
    }
    return NULL;
}
