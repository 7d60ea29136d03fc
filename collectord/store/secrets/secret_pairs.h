/* Secrets that follow their name: in options, assignments, headers, JSON and URLs' queries. */
#pragma once

#include "collectord/store/secrets/secrets.h"

/* The value after this word of the scan's text, if the word makes it a secret. */
struct secret secret_after(struct secret_scan *scan, const char *word, const char *word_end);
