/* Secrets that are known by their own shape. */
#pragma once

#include "collectord/store/secrets/secrets.h"

/* A token with a well-known prefix, at the start of the word or of one of its parts. */
struct secret secret_token_in(const char *word, const char *word_end);
/* The password or token before the @ of a URL. `authority` follows the two slashes. */
struct secret secret_in_url(const char *authority);

/* Notes where a private key begins or ends, at a word that starts with dashes. */
void secret_note_key_boundary(struct secret_scan *scan, const char *word);
/* A line of a private key's body. */
struct secret secret_key_line_at(struct secret_scan *scan, const char *at, bool starts_line);
