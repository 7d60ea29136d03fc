/* Puts incidents into the calling user's folder of a store, whole or not at all. */
#pragma once

#include "collectord/model/json_values.h"
#include "collectord/store/draft.h"
#include "shm/format/segment.h"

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
struct draft draft_of_files(const struct incident_files *files);

bool store_has(int folder, const char *id);
/* Returns once the incident is durable, here or in a fallback. One that is already there is left as
 * it is. */
int store_write(int folder, const char *id, const struct incident_files *files);
/* Replaces one member of a stored summary, atomically. */
int store_amend(int folder, const char *id, const char *key, json_t *value);
/* These two replace the two above. */
int store_write_draft(int folder, const char *id, const struct draft *draft);
typedef void summary_change(struct summary *summary, const void *context);
/* Lets `change` change a stored summary, which is replaced atomically if it then differs. -ENOENT
 * if there is none that can be read. */
int store_amend_summary(int folder, const char *id, summary_change *change, const void *context);
/* Moves it out of sight, then deletes its files. */
int store_discard(int folder, const char *id);
