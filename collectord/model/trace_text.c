#include "collectord/model/trace_text.h"

#include <stdlib.h>

#include "shm/base/util.h"

#define PREFIX TRACE_COMPONENT "."
#define EVERY "all"

const char *trace_component(enum trace_type type) {
    static const char *const components[] = {[TRACE_API] = PREFIX "api",
                                             [TRACE_KERNEL] = PREFIX "kernel",
                                             [TRACE_COPY] = PREFIX "copy",
                                             [TRACE_SYNC] = PREFIX "sync",
                                             [TRACE_SPAN] = PREFIX "span"};
    return (size_t)type < ARRAY_SIZE(components) ? components[type] : NULL;
}

const char *trace_type_name(enum trace_type type) {
    return trace_component(type) ? trace_component(type) + strlen(PREFIX) : NULL;
}

static void append_number(struct text *out, const char *label, int64_t value) {
    text_append(out, label);
    text_append(out, value < 0 ? "-" : "");
    text_append_number(out, value < 0 ? -(uint64_t)value : (uint64_t)value, 10, 1);
}

static void append_queue(struct text *out, const struct trace_line *line) {
    if (line->device == EVERY_DEVICE)
        text_append(out, " device=" EVERY);
    else
        append_number(out, " device=", line->device);
    text_append(out, line->stream == EVERY_STREAM ? " stream=" EVERY : " stream=0x");
    if (line->stream != EVERY_STREAM)
        text_append_number(out, line->stream, 16, 1);
}

void trace_line_format(struct text *out, const struct trace_line *line) {
    text_append(out, trace_verbs[line->verb].name);
    text_append(out, line->verb == VERB_SYNC ? "" : " ");
    text_append_bytes(out, line->name, line->name_length);
    if (line->verb == VERB_ENTER)
        return;
    if (line->verb == VERB_LEAVE) {
        append_number(out, ": result=", line->result);
    } else {
        append_number(out, ": launch=", (int64_t)line->launch);
        append_queue(out, line);
    }
    if (line->verb == VERB_LEAVE || line->verb == VERB_COMPLETE)
        append_number(out, " ns=", (int64_t)line->duration_ns);
    if (line->verb == VERB_COMPLETE) {
        append_number(out, " bytes=", (int64_t)line->bytes);
        append_number(out, " start=", line->start_ns);
    }
}

const char *record_trace_type(const struct log_record *record) {
    const char *component = record->fields[LOG_COMPONENT];
    return starts_with(component, PREFIX) && !*record->fields[LOG_FILE_NAME] &&
                   strcmp(record->fields[LOG_LEVEL], "trace") == 0
               ? component + strlen(PREFIX)
               : NULL;
}

static uint64_t value_after(const char *values, const char *label) {
    const char *at = strstr(values, label);
    if (!at)
        return 0;
    at += strlen(label);
    return starts_with(at, EVERY) ? UINT64_MAX : strtoull(at, NULL, 0);
}

bool trace_line_parse(const char *message, struct trace_line *out) {
    size_t length = strcspn(message, " :");
    enum trace_verb verb = 0;
    while (verb < VERB_COUNT && (strlen(trace_verbs[verb].name) != length ||
                                 !starts_with(message, trace_verbs[verb].name)))
        verb++;
    const char *name = message + length + (message[length] == ' ');
    /* A name may hold colons, and the values never do. */
    const char *values = verb == VERB_ENTER ? name + strlen(name) : strrchr(name, ':');
    if (verb == VERB_COUNT || !values)
        return false;
    *out = (struct trace_line){.verb = verb,
                               .name = name,
                               .name_length = (size_t)(values - name),
                               .result = (int)value_after(values, " result="),
                               .device = (int)value_after(values, " device="),
                               .stream = value_after(values, " stream="),
                               .launch = value_after(values, " launch="),
                               .start_ns = (int64_t)value_after(values, " start="),
                               .duration_ns = value_after(values, " ns="),
                               .bytes = value_after(values, " bytes=")};
    return true;
}
