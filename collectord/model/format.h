/* The names in a store. docs/formats.md is the specification. */
#pragma once

#define INCIDENT_FORMAT 1

#define SUMMARY_FILE "incident.json"
#define STACKS_FILE "stacks.json"
#define TRACE_FILE "trace.json"
#define LOG_FILE "log.tsv.zst"
#define ATTACHMENTS_FOLDER "attachments"
#define KEEP_FILE "keep"
#define PARTIAL_FOLDER ".partial"
#define JOB_INDEX_FILE ".jobs"
#define RUNNING_LIST_PREFIX ".running-"
#define INCIDENT_FILES_MAX 256

/* In a summary that `export` has written: how many secrets it masked in the incident. */
#define REDACTED_KEY "redacted"

#define SUMMARY_JSON_FLAGS JSON_INDENT(2)
#define STACKS_JSON_FLAGS JSON_COMPACT
#define TRACE_JSON_FLAGS JSON_COMPACT

enum log_field {
    LOG_TIME,
    LOG_LEVEL,
    LOG_TID,
    LOG_COMPONENT,
    LOG_FUNCTION,
    LOG_FILE_NAME,
    LOG_LINE,
    LOG_MESSAGE,
    LOG_FIELD_COUNT,
};

/* The strings are escaped as stored, and empty if unknown. */
struct log_record {
    const char *fields[LOG_FIELD_COUNT];
};

/* Every byte of the longest message escaped, and the other fields. */
#define LOG_LINE_SIZE_MAX ((size_t)1100 * 1024)
