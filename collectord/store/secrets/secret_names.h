/* Tells from a name, and from the look of its value, whether that is a secret. */
#pragma once

#include "collectord/store/secrets/secrets.h"

/* Which values a name makes secret. */
enum secrecy {
    SECRET_NEVER,
    SECRET_IF_RANDOM,  /* "key" is mostly a dictionary's */
    SECRET_IF_NO_WORD, /* "token" is often a language model's */
    SECRET_ALWAYS,
};

/* Of the name that ends at `end`. It may look back as far as `text`, for "API key". */
enum secrecy secret_name_secrecy(const char *text, const char *end);
/* False for what stands in for a value, such as None, $TOKEN or a path. */
bool secret_value_counts(enum secrecy secrecy, struct secret value);
/* Of a variable or an annotation. */
bool secret_is_pair(const char *name, const char *value);
