/* Puts incidents into the calling user's folder of a store, whole or not at all. */
#pragma once

#include "collectord/store/draft.h"

bool store_has(int folder, const char *id);
/* Returns once the incident is durable, here or in a fallback. One that is already there is left as
 * it is. */
int store_write_draft(int folder, const char *id, const struct draft *draft);
/* The same for an incident that has no stack and no record. Takes the summary over. */
int store_write_summary(int folder, struct summary *summary);
typedef void summary_change(struct summary *summary, const void *context);
/* Lets `change` change a stored summary, which is replaced atomically if it then differs. -ENOENT
 * if there is none that can be read. */
int store_amend_summary(int folder, const char *id, summary_change *change, const void *context);
/* Replaces one of its files atomically. `name` is in no folder. */
int store_replace_file(int folder, const char *id, const char *name, struct blob content);
/* Moves it out of sight, then deletes its files. */
int store_discard(int folder, const char *id);
