/*
 * Finds the secrets in a text, in time that is linear in its length. The text may be raw, or
 * escaped as incidents hold it. docs/secrets.md lists what counts as one.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define SECRET_MASK "[redacted]"

/* The part of a text that is to be masked. Both are NULL for none. */
struct secret {
    const char *start;
    const char *end;
};

struct secret_scan {
    const char *text;
    const char *at;
    const char *program; /* the last word that has given a short option a meaning, such as curl */
    /* For how many more lines a private key may go on. It carries over from record to record. */
    unsigned key_lines_left;
};

/* `scan` starts as zeros, and may go through several texts that follow each other. */
void secret_scan_begin(struct secret_scan *scan, const char *text);
bool secret_scan_next(struct secret_scan *scan, struct secret *out);
