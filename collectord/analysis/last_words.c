#include "collectord/analysis/last_words.h"

#include <sys/param.h>

#include "collectord/base/memory.h"
#include "collectord/model/call_text.h"
#include "collectord/store/secrets/redaction.h"
#include "shm/job/job_output.h"

/* Enough for a message and the backtrace that a library prints after it. */
#define TAIL_LINES 96
#define LINE_SIZE 4096
/* PyTorch's watchdog ends a process a minute after its message. */
#define SYMPTOM_AGE_MAX_NS (120 * NS_PER_SECOND)
/* Lines on stdout after an error show that the program went on from it. */
#define ORDINARY_LINES_MAX 4
#define REMARK_AGE_MAX_NS (2 * NS_PER_SECOND)
/* What is recorded this late may be a buffer that the end itself has flushed. */
#define FLUSH_NS (50 * NS_PER_MS)
#define SECOND_TEXT_LENGTH (sizeof "2026-01-02T03:04:05." - 1)

enum line_kind {
    LINE_ORDINARY,
    LINE_WARNING,
    LINE_STDERR,
    LINE_ERROR,
    LINE_EXCEPTION, /* of one that Python did not catch, or of its causes */
};

struct line {
    enum line_kind kind;
    int64_t time_ns;
    char text[LINE_SIZE];
};

struct tail {
    struct line lines[TAIL_LINES];
    size_t count; /* of all that were added */
    char second[SECOND_TEXT_LENGTH + 1];
    int64_t second_ns;
};

/* Parses the date only when the second changes, since a job has millions of records. */
static int64_t time_of(struct tail *tail, const char *text) {
    if (strnlen(text, SECOND_TEXT_LENGTH) < SECOND_TEXT_LENGTH)
        return 0;
    if (memcmp(text, tail->second, SECOND_TEXT_LENGTH) != 0) {
        memcpy(tail->second, text, SECOND_TEXT_LENGTH);
        tail->second_ns = stored_time_ns(tail->second);
    }
    return tail->second_ns +
           (int64_t)(strtoull(text + SECOND_TEXT_LENGTH, NULL, 10) % NS_PER_SECOND);
}

static enum line_kind kind_of(const struct log_record *record) {
    const char *level = record->fields[LOG_LEVEL];
    const char *component = record->fields[LOG_COMPONENT];
    if (strcmp(level, "error") == 0 || strcmp(level, "fatal") == 0)
        return strcmp(component, "python") == 0 ? LINE_EXCEPTION : LINE_ERROR;
    return strcmp(level, "warn") == 0         ? LINE_WARNING
           : strcmp(component, "stderr") == 0 ? LINE_STDERR
                                              : LINE_ORDINARY;
}

static void add_line(struct tail *tail, const struct log_record *record, int64_t time_ns) {
    const char *component = record->fields[LOG_COMPONENT];
    /* A verdict goes into the job's log, and redirected output must stay out of that. */
    bool is_redirected =
        strstr(record->fields[LOG_FUNCTION], REDIRECTED_MARK) && strcmp(component, "stderr") != 0;
    if (is_redirected || !*record->fields[LOG_MESSAGE] || record_is_call(record) ||
        starts_with(component, "trace."))
        return;
    struct line *line = &tail->lines[tail->count++ % TAIL_LINES];
    line->kind = kind_of(record);
    line->time_ns = time_ns;
    copy_string(line->text, sizeof line->text, record->fields[LOG_MESSAGE]);
}

/* Age 0 is the last. NULL past the oldest that is kept. */
static const struct line *line_at(const struct tail *tail, size_t age) {
    return age < min_size(tail->count, TAIL_LINES)
               ? &tail->lines[(tail->count - 1 - age) % TAIL_LINES]
               : NULL;
}

static void add_to_rhythm(struct rhythm *rhythm, int64_t time_ns) {
    int64_t pause_ns = rhythm->count++ ? time_ns - rhythm->last_ns : 0;
    rhythm->usual_pause_ns = MAX(rhythm->usual_pause_ns, MIN(pause_ns, rhythm->longest_pause_ns));
    rhythm->longest_pause_ns = MAX(rhythm->longest_pause_ns, pause_ns);
    rhythm->first_ns = rhythm->first_ns ?: time_ns;
    rhythm->last_ns = time_ns;
}

static char *masked(const char *text) {
    return redact_text(&(struct secret_scan){0}, text) ?: xstrdup(text);
}

/* What the records of an uncaught exception say beyond its first line. Each may be NULL. */
struct exception_lines {
    const char *oldest_cause;
    const char *last;
    const char *last_place; /* of a traceback in its text, as a DataLoader passes on a worker's */
};

static struct exception_lines exception_lines_of(const struct tail *tail) {
    struct exception_lines lines = {0};
    const struct line *line;
    size_t age = 0;
    while ((line = line_at(tail, age)) && line->kind != LINE_EXCEPTION)
        age++;
    lines.last = line ? line->text : NULL;
    for (int64_t end_ns = line ? line->time_ns : 0;
         (line = line_at(tail, age)) && end_ns - line->time_ns < REMARK_AGE_MAX_NS; age++) {
        if (line->kind != LINE_EXCEPTION)
            continue;
        if (starts_with(line->text, "cause: ") || starts_with(line->text, "while handling: "))
            lines.oldest_cause = strstr(line->text, ": ") + strlen(": ");
        if (!lines.last_place && !lines.oldest_cause && starts_with(line->text, "  File \""))
            lines.last_place = line->text + strlen("  ");
    }
    return lines;
}

static void explain_exception(struct last_words *words, const struct tail *tail,
                              const char *message) {
    struct exception_lines lines = exception_lines_of(tail);
    words->signature = signature_of(lines.oldest_cause ? lines.oldest_cause : message);
    /* One that failed in its clean-up, as in `finally: barrier()`, has the symptom after its cause.
     */
    words->failed_before_symptom = !words->signature && signature_of(message);
    if (lines.oldest_cause && (words->signature || words->failed_before_symptom)) {
        words->text = masked(lines.oldest_cause);
    } else if (lines.last_place && !words->signature) {
        auto_free char *text = concat(lines.last, " (", lines.last_place, ")", NULL);
        words->text = masked(text);
    }
}

static int worth(const struct line *line, const struct signature *signature, size_t age,
                 int64_t age_ns) {
    return signature ? 3 + (signature->trouble != TROUBLE_OWN)
           : line->kind >= LINE_ERROR && !starts_with(line->text, "Error termination") ? 2
           : line->kind == LINE_STDERR && age == 0 && age_ns < REMARK_AGE_MAX_NS       ? 1
                                                                                       : 0;
}

static void explain_by_lines(struct last_words *words, const struct tail *tail, int64_t end_ns) {
    const struct line *best = NULL;
    int best_worth = 0;
    size_t ordinary = 0;
    const struct line *line;
    for (size_t age = 0; (line = line_at(tail, age)) && ordinary <= ORDINARY_LINES_MAX &&
                         end_ns - line->time_ns < SYMPTOM_AGE_MAX_NS;
         age++) {
        ordinary += line->kind == LINE_ORDINARY;
        /* Libraries warn of connections that they go on to retry. */
        const struct signature *signature =
            line->kind == LINE_WARNING ? NULL : signature_of(line->text);
        int line_worth = worth(line, signature, age, end_ns - line->time_ns);
        if (line_worth <= best_worth)
            continue;
        best = line;
        best_worth = line_worth;
        words->signature = signature;
    }
    words->text = best ? masked(best->text) : NULL;
    words->is_error = best_worth > 1;
}

struct last_words last_words_read(const struct incident_facts *facts, char **problem) {
    struct last_words words = {0};
    auto_free struct tail *tail = xmalloc(sizeof *tail);
    tail->count = tail->second_ns = 0;
    memset(tail->second, 0, sizeof tail->second);
    struct log_reader *reader = log_reader_new(incident_open(facts->incident, LOG_FILE));
    struct log_record record;
    for (char *text; (text = log_reader_next_line(reader));) {
        if (!log_record_split(text, &record))
            continue;
        int64_t time_ns = time_of(tail, record.fields[LOG_TIME]);
        if (time_ns < facts->time_ns - FLUSH_NS && !record_is_call(&record))
            add_to_rhythm(&words.rhythm, time_ns);
        /* A crash handler's backtrace is not the program's last word. */
        if (time_ns <= facts->time_ns || facts->signal != SIGABRT)
            add_line(tail, &record, time_ns);
    }
    *problem = log_reader_close(reader);
    if (facts_is_exception(facts))
        explain_exception(&words, tail, facts->message);
    else
        words.signature = signature_of(facts->message);
    if (words.signature || words.failed_before_symptom)
        return words;
    /* A victim may log its library's error, and then end with a message of its own. */
    struct last_words printed = words;
    explain_by_lines(&printed, tail, facts->time_ns);
    bool is_symptom = printed.signature && printed.signature->trouble != TROUBLE_OWN;
    if (is_symptom || !facts->message || facts->is_mpi_abort) {
        free(words.text);
        return printed;
    }
    free(printed.text);
    return words;
}
