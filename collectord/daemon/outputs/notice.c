#include "collectord/daemon/outputs/notice.h"

/* Else each entry names this file as its source. */
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <syslog.h>
#include <systemd/sd-journal.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/memory.h"
#include "shm/base/text.h"

#define PREFIX "AFTERLOG_INCIDENT_"
#define INCIDENT_MESSAGE_ID "MESSAGE_ID=45ef546afd534765b0f2fa873520f0ec"

static const char *const field_names[NOTICE_FIELD_COUNT] = {
    [NOTICE_ID] = "ID",
    [NOTICE_REASON] = "REASON",
    [NOTICE_SIGNAL] = "SIGNAL",
    [NOTICE_EXIT_CODE] = "EXIT_CODE",
    [NOTICE_PID] = "PID",
    [NOTICE_EXECUTABLE] = "EXECUTABLE",
    [NOTICE_JOB] = "JOB",
    [NOTICE_RANK] = "RANK",
    [NOTICE_FUNCTION] = "FUNCTION",
    [NOTICE_FILE] = "FILE",
    [NOTICE_LINE] = "LINE",
};

void notice_clean(struct notice *notice) {
    const struct notice raw = *notice;
    for (enum notice_field i = 0; i < NOTICE_FIELD_COUNT; i++) {
        struct text field = text_over(notice->fields[i], sizeof notice->fields[i]);
        text_append_printable(&field, raw.fields[i], strnlen(raw.fields[i], sizeof raw.fields[i]));
    }
}

char **notice_variables(const struct notice *notice, uid_t uid, const char *store) {
    char **variables = NULL;
    size_t count = 0;
    for (enum notice_field i = 0; i < NOTICE_FIELD_COUNT; i++)
        if (*notice->fields[i])
            *array_push(variables, count) =
                concat(PREFIX, field_names[i], "=", notice->fields[i], NULL);
    *array_push(variables, count) = string_printf(PREFIX "UID=%u", uid);
    *array_push(variables, count) =
        string_printf(PREFIX "PATH=%s/%u/%s", store, uid, notice->fields[NOTICE_ID]);
    array_push(variables, count);
    return variables;
}

static void append_if_known(struct text *line, const char *label, const char *value) {
    text_append(line, *value ? label : "");
    text_append(line, value);
}

static char *describe(const struct notice *notice, uid_t uid) {
    char buffer[sizeof *notice];
    struct text details = text_over(buffer, sizeof buffer);
    append_if_known(&details, ", ", path_base(notice->fields[NOTICE_EXECUTABLE]));
    append_if_known(&details, ", ", notice->fields[NOTICE_SIGNAL]);
    append_if_known(&details, ", exit code ", notice->fields[NOTICE_EXIT_CODE]);
    append_if_known(&details, ", at ", path_base(notice->fields[NOTICE_FILE]));
    append_if_known(&details, ":", notice->fields[NOTICE_LINE]);
    append_if_known(&details, ", job ", notice->fields[NOTICE_JOB]);
    append_if_known(&details, ", rank ", notice->fields[NOTICE_RANK]);
    return string_printf("saved incident %s: %s, pid %s, uid %u%s", notice->fields[NOTICE_ID],
                         notice->fields[NOTICE_REASON],
                         *notice->fields[NOTICE_PID] ? notice->fields[NOTICE_PID] : "unknown", uid,
                         details.data);
}

static struct iovec iovec_of(char *text) {
    return (struct iovec){text, strlen(text)};
}

void notice_log(const struct notice *notice, uid_t uid, const char *store) {
    auto_free char *line = describe(notice, uid);
    if (!logs_to_journal()) {
        inform("%s", line);
        return;
    }
    auto_free char *message = concat("MESSAGE=", line, NULL);
    auto_free char *priority =
        string_printf("PRIORITY=%d", notice->is_clean_exit ? LOG_INFO : LOG_WARNING);
    auto_free struct iovec *entry = NULL;
    size_t count = 0;
    *array_push(entry, count) = iovec_of(message);
    *array_push(entry, count) = iovec_of(priority);
    *array_push(entry, count) = iovec_of(INCIDENT_MESSAGE_ID);
    char **variables = notice_variables(notice, uid, store);
    for (char **variable = variables; *variable; variable++)
        *array_push(entry, count) = iovec_of(*variable);
    sd_journal_sendv(entry, (int)count);
    freeargv(variables);
}
