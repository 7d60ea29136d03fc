/* A key's value, from text and back. */
#pragma once

#include "config/keys.h"

/* If it returns false, `problem` says why and the key's field is spoilt. */
bool value_set(struct config *config, const struct key *key, const char *value,
               struct text *problem);

/* Written so that it reads back the same. */
void text_append_value(struct text *text, const struct config *config, const struct key *key);
