/* Puts incidents into the calling user's folder of a store, whole or not at all. */
#pragma once

#include "collectord/model/json_values.h"
#include "shm/format/segment.h"

struct blob {
    char *data;
    size_t size;
};

struct attachment {
    char name[ATTACHMENT_NAME_SIZE];
    struct blob content;
};

struct incident_files {
    json_t *summary;
    json_t *stacks;
    json_t *trace; /* may be NULL */
    struct blob log;
    struct attachment attachments[REGION_COUNT + 1];
    size_t attachment_count;
};

void incident_files_done(struct incident_files *files);

bool store_has(int folder, const char *id);
/* Returns once the incident is durable, here or in a fallback. One that is already there is left as
 * it is. */
int store_write(int folder, const char *id, const struct incident_files *files);
/* Replaces one member of a stored summary, atomically. */
int store_amend(int folder, const char *id, const char *key, json_t *value);
/* Moves it out of sight, then deletes its files. */
int store_discard(int folder, const char *id);
