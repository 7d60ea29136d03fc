#include "collectord/store/secrets/redaction.h"

#include "collectord/base/memory.h"
#include "collectord/store/secrets/secret_names.h"

/* In binary data, a shorter run of printable bytes may be there by chance. */
#define STRING_LENGTH_MIN 12

static bool is_off;
/* Several threads read incidents. These only count, and are read after those have been joined. */
static size_t masked_count;
static size_t exported_count; /* of summaries that `export` had masked */
static size_t shown_count;

void redaction_turn_off(void) {
    is_off = true;
}

bool redaction_is_on(void) {
    return !is_off;
}

char *redact_text(struct secret_scan *scan, const char *text) {
    struct secret secret;
    secret_scan_begin(scan, text);
    if (is_off || !secret_scan_next(scan, &secret))
        return NULL;
    char *masked = NULL;
    size_t size;
    FILE *out = open_memstream(&masked, &size);
    if (!out)
        xmalloc_failed(strlen(text));
    do {
        fwrite(text, 1, (size_t)(secret.start - text), out);
        fputs(SECRET_MASK, out);
        text = secret.end;
        add_relaxed(&masked_count, 1);
    } while (secret_scan_next(scan, &secret));
    if (fputs(text, out) < 0 || fclose(out) != 0)
        xmalloc_failed(strlen(text));
    return masked;
}

/* NOLINTNEXTLINE(misc-no-recursion): jansson limits the depth */
void redact_json(json_t *json) {
    struct secret_scan scan = {0};
    auto_free char *masked =
        json_is_string(json) ? redact_text(&scan, json_string_value(json)) : NULL;
    if (masked)
        json_string_set_nocheck(json, masked);
    for (size_t i = 0; i < json_array_size(json); i++)
        redact_json(json_array_get(json, i));
    for (void *member = json_object_iter(json); member;
         member = json_object_iter_next(json, member))
        redact_json(json_object_iter_value(member));
}

static void redact_by_name(json_t *pairs) {
    const char *name;
    json_t *value;
    json_object_foreach (pairs, name, value) {
        if (json_is_string(value) && secret_is_pair(name, json_string_value(value))) {
            json_string_set(value, SECRET_MASK);
            add_relaxed(&masked_count, 1);
        }
    }
}

/* Incidents are found and grouped by these, which no program's text goes into. */
static bool is_identifier(const char *key) {
    static const char *const keys[] = {"id", "time", "host", "job", "run", "launch"};
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        if (strcmp(key, keys[i]) == 0)
            return true;
    return false;
}

void redact_summary(json_t *summary) {
    if (json_integer_value(json_object_get(summary, REDACTED_KEY)))
        add_relaxed(&exported_count, 1);
    if (is_off)
        return;
    redact_by_name(json_object_get(summary, "annotations"));
    redact_by_name(json_object_get(summary, "environment"));
    const char *key;
    json_t *value;
    json_object_foreach (summary, key, value) {
        if (!is_identifier(key))
            redact_json(value);
    }
}

void redact_record(struct log_redaction *redaction, struct log_record *record) {
    /* A trace event has its name as its function, and a library's line gives the place itself. */
    static const enum log_field fields[] = {LOG_COMPONENT, LOG_FUNCTION, LOG_FILE_NAME,
                                            LOG_MESSAGE};
    for (const enum log_field *field = fields; field < fields + ARRAY_SIZE(fields); field++) {
        const char *text = record->fields[*field];
        char *clean = redaction->clean[*field];
        if (*field != LOG_MESSAGE && strcmp(text, clean) == 0)
            continue;
        struct secret_scan alone = {0};
        free(redaction->masked[*field]);
        redaction->masked[*field] =
            redact_text(*field == LOG_MESSAGE ? &redaction->scan : &alone, text);
        if (redaction->masked[*field])
            record->fields[*field] = redaction->masked[*field];
        else if (*field != LOG_MESSAGE && strlen(text) < sizeof redaction->clean[0])
            memcpy(clean, text, strlen(text) + 1);
    }
}

void log_redaction_done(struct log_redaction *redaction) {
    for (size_t i = 0; i < LOG_FIELD_COUNT; i++)
        free(redaction->masked[i]);
}

static bool is_printable(char c) {
    return (c >= ' ' && c <= '~') || c == '\n' || c == '\r' || c == '\t';
}

static void redact_binary(char *data, size_t size) {
    for (size_t at = 0, length; at < size; at += length + 1) {
        for (length = 0; is_printable(data[at + length]);)
            length++;
        if (length < STRING_LENGTH_MIN)
            continue;
        auto_free char *string = xmemdup(data + at, length, length + 1);
        struct secret_scan scan = {0};
        secret_scan_begin(&scan, string);
        for (struct secret secret; secret_scan_next(&scan, &secret);) {
            size_t secret_length = (size_t)(secret.end - secret.start);
            char *place = data + at + (secret.start - string);
            memset(place, '*', secret_length);
            add_relaxed(&masked_count, 1);
        }
    }
}

void redact_attachment(char **data, size_t *size) {
    if (!is_off && strlen(*data) < *size) {
        redact_binary(*data, *size);
        return;
    }
    struct secret_scan scan = {0};
    char *masked = redact_text(&scan, *data);
    if (!masked)
        return;
    free(*data);
    *data = masked;
    *size = strlen(masked);
}

size_t redaction_count(void) {
    return load_relaxed(&masked_count);
}

/* Else a mask in the text is the program's own. */
static bool may_have_masks(void) {
    return load_relaxed(&masked_count) || load_relaxed(&exported_count);
}

void redaction_note_shown(const char *text, size_t length) {
    if (!may_have_masks())
        return;
    for (const char *end = text + length;
         (text = memmem(text, (size_t)(end - text), SECRET_MASK, strlen(SECRET_MASK))); text++)
        shown_count++;
}

static int note_piece(const char *piece, size_t length, void *unused) {
    (void)unused;
    redaction_note_shown(piece, length);
    return 0;
}

/* jansson splits a string only at its escapes, so never inside a mask. */
void redaction_note_shown_json(const json_t *json) {
    if (may_have_masks())
        json_dump_callback(json, note_piece, NULL, JSON_ENCODE_ANY | JSON_COMPACT);
}

void redaction_forget_shown(void) {
    shown_count = 0;
}

char *redaction_remark(void) {
    size_t count = shown_count;
    if (!count)
        return NULL;
    const char *remedy = !exported_count ? "; --no-redact shows the original"
                         : !masked_count ? " by `afterlog export`; the store has the original"
                                         : "; --no-redact shows what `afterlog export` has left";
    return string_printf("%zu secret%s masked%s", count, count == 1 ? " was" : "s were", remedy);
}
