#include "collectord/model/json_values.h"

#include <inttypes.h>

#include "collectord/base/memory.h"
#include "shm/base/text.h"

json_t *json_text(const char *text) {
    if (!text || !*text)
        return json_null();
    size_t size = 4 * strlen(text) + 1;
    auto_free char *buffer = xmalloc(size);
    struct text escaped = text_over(buffer, size);
    text_append_escaped(&escaped, text, strlen(text));
    return json_string(escaped.data);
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

json_t *json_hex(uint64_t value) {
    return json_sprintf("0x%" PRIx64, value);
}

json_t *json_time(int64_t realtime_ns) {
    char buffer[TIME_TEXT_LENGTH + 1];
    struct text time = text_over(buffer, sizeof buffer);
    text_append_time(&time, realtime_ns);
    return json_string(time.data);
}

const char *member_text(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

json_int_t member_integer(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

int64_t member_time_ns(const json_t *object, const char *key) {
    return stored_time_ns(member_text(object, key));
}

bool member_is_set(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return value && !json_is_null(value) && !json_is_false(value);
}

const json_t *element_with(const json_t *array, const char *key, const char *text) {
    size_t index;
    const json_t *element;
    json_array_foreach (array, index, element) {
        if (strcmp(member_text(element, key), text) == 0)
            return element;
    }
    return NULL;
}
