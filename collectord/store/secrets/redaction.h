/*
 * Masks secrets in what is read from incidents. The readers call it, so nothing that prints has to,
 * and text is masked before anything shortens it. It is on until --no-redact turns it off.
 */
#pragma once

#include <jansson.h>

#include "collectord/store/log_reader.h"
#include "collectord/store/secrets/secrets.h"

/* For the whole process. Call it before anything is read. */
void redaction_turn_off(void);
bool redaction_is_on(void);

/* The masked text, which the caller frees, or NULL if there is nothing to mask. */
char *redact_text(struct secret_scan *scan, const char *text);
/* These two in place. */
void redact_json(json_t *json);
void redact_summary(json_t *summary);

/* For the records of one log, in their order. It starts as zeros. */
struct log_redaction {
    struct secret_scan scan;
    char *masked[LOG_FIELD_COUNT];
    char clean[LOG_FIELD_COUNT][256]; /* the last that held no secret, since places repeat */
};
/* The record's fields are then valid until the next call. */
void redact_record(struct log_redaction *redaction, struct log_record *record);
void log_redaction_done(struct log_redaction *redaction);

/* Text may change its length. Binary data keeps it, and gets asterisks. `*data` is from malloc(),
 * and has a NUL after its `*size` bytes. */
void redact_attachment(char **data, size_t *size);

/* How many secrets this process has masked, in all that it has read. */
size_t redaction_count(void);

/* Only part of that is shown, so whatever prints passes its text to one of these to be counted. */
void redaction_note_shown(const char *text, size_t length);
void redaction_note_shown_json(const json_t *json);
void redaction_forget_shown(void);
/* A sentence on the masks that were shown, which the caller frees; NULL for none. */
char *redaction_remark(void);
