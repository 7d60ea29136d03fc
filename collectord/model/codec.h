/*
 * Records to JSON and back. Decoding never fails: what is missing or of another type is unknown. A
 * record that was decoded encodes as it was stored, but for the members that have changed since.
 */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "collectord/model/stacks.h"
#include "collectord/model/summary.h"
#include "collectord/model/trace.h"

/* The caller may add and remove the result's own keys. Null for NULL. */
json_t *record_encode(const struct record_type *type, const void *record);
/* Fills in `record`, which keeps a reference to `json`. */
void record_decode(const struct record_type *type, const json_t *json, void *record);

/* Sets one key of `object` to a member of the record, such as &summary->gpu_faults. */
void record_put_member(json_t *object, const struct record_type *type, const void *record,
                       const void *member);
/* The value of a key that a user has named. NULL if the type has no such key. */
json_t *record_encode_key(const struct record_type *type, const void *record, const char *key);

/* NULL, with *problem set, if it is of a newer format or lacks what every summary has. A head has
 * no `end`, no `files` and no unknown keys. */
struct summary *summary_decode(const json_t *json, bool is_head, char **problem);
json_t *summary_encode(const struct summary *summary);

/* What stacks.json is to hold. */
json_t *stacks_to_json(const struct stacks *stacks);
/* An array of the threads, each with its `frames`, for output. */
json_t *stacks_threads_to_json(const struct stacks *stacks, bool with_internal_frames);
/* Reads a stacks.json. NULL, with *problem set, if it is damaged. */
struct stacks *stacks_parse(FILE *stream, char **problem);
/* Reads no further than the first thread. NULL if that is not where the collector puts it. */
struct stacks *stacks_parse_first_thread(FILE *stream);

/* Single values as the files hold them, for other JSON output. */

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
json_t *json_time(int64_t realtime_ns);
