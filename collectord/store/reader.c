#include "collectord/store/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio_ext.h>
#include <sys/stat.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/model/codec.h"
#include "collectord/model/format.h"
#include "collectord/model/json_values.h"
#include "collectord/store/secrets/redaction.h"
#include "collectord/store/stacks_file.h"
#include "shm/format/trace.h"

#define SUMMARY_SIZE_MAX ((off_t)1 << 20)
/* Every name at its longest, with each byte escaped as \\xNN, and the row's other keys. */
#define TRACE_SIZE_MAX \
    ((off_t)(TRACE_NAME_COUNT_MAX + SLOT_COUNT) * (5 * TRACE_NAME_LENGTH_MAX + 512))

void incident_done(struct incident *incident) {
    packed_free(incident->packed);
    free(incident->path);
    free(incident->problem);
    incident_unload(incident);
}

struct text file_read(int fd, const char *name, off_t size_max, char **problem) {
    auto_close int file = fd;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || status.st_size > size_max) {
        *problem = string_printf("%s: %s", name, strerror(fd < 0 ? -fd : EFBIG));
        return (struct text){0};
    }
    size_t size = (size_t)status.st_size;
    struct text text = text_over(xmalloc(size + 1), size + 1);
    for (ssize_t step;
         text.length < size && (step = read(fd, text.data + text.length, size - text.length)) > 0;)
        text.length += (size_t)step;
    text.data[text.length] = '\0';
    return text;
}

static json_t *parse_object(const struct text *text, const char *name, char **problem) {
    json_error_t error;
    json_t *json = json_loadb(text->data, text->length, 0, &error);
    if (json_is_object(json))
        return json;
    *problem = string_printf("%s: %s", name, json ? "not an object" : error.text);
    json_decref(json);
    return NULL;
}

static bool has_keys_up_to(const json_t *head, const char *last_key) {
    static const char *const keys[] = {"format", "time",    "reason", "signal", "exit_code", "pid",
                                       "host",   "command", "job",    "rank",   "executable"};
    for (size_t i = 0; i < ARRAY_SIZE(keys) && json_object_get(head, keys[i]); i++)
        if (strcmp(keys[i], last_key) == 0)
            return true;
    return false;
}

/*
 * Parsing is most of the cost of a large store, so this closes the object after the line of
 * `last_key`. Returns NULL for a file that is cut short, or not laid out as the collector writes
 * it.
 */
static json_t *parse_head(const struct text *text, const char *last_key) {
    auto_free char *label = concat("\n  \"", last_key, "\": ", NULL);
    const char *line = strstr(text->data, label);
    char *comma = line ? strstr(line, ",\n") : NULL;
    if (!comma || !strstr(comma, "\n}"))
        return NULL;
    *comma = '}';
    json_t *head = json_loadb(text->data, (size_t)(comma + 1 - text->data), 0, NULL);
    *comma = ',';
    if (has_keys_up_to(head, last_key))
        return head;
    json_decref(head);
    return NULL;
}

static json_t *load_object(int fd, const char *name, off_t size_max, const char *last_key,
                           char **problem) {
    struct text text = file_read(fd, name, size_max, problem);
    json_t *json = text.data && last_key ? parse_head(&text, last_key) : NULL;
    if (text.data && !json)
        json = parse_object(&text, name, problem);
    free(text.data);
    return json;
}

static json_t *load_summary(int fd, const char *last_key, char **problem) {
    json_t *summary = load_object(fd, SUMMARY_FILE, SUMMARY_SIZE_MAX, last_key, problem);
    if (!summary)
        return NULL;
    json_int_t format = member_integer(summary, "format");
    if (format > INCIDENT_FORMAT)
        *problem = string_printf("its format is version %lld, and this afterlog reads up to %d",
                                 format, INCIDENT_FORMAT);
    else if (format < 1 || strlen(member_text(summary, "time")) != TIME_TEXT_LENGTH ||
             !*member_text(summary, "reason"))
        *problem = xstrdup(SUMMARY_FILE ": it lacks its format, time or reason");
    else
        return summary;
    json_decref(summary);
    return NULL;
}

int incident_open_parent(const struct incident *incident) {
    if (incident->packed)
        return -EROFS;
    auto_free char *path = xstrndup(incident->path, (size_t)(incident->id - incident->path));
    int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return folder < 0 ? -errno : folder;
}

static int open_folder(int parent, const char *path) {
    int folder = openat(parent, path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return folder < 0 ? -errno : folder;
}

int incident_open(const struct incident *incident, const char *name) {
    if (incident->packed)
        return packed_open(incident->packed, name);
    auto_close int folder = open_folder(AT_FDCWD, incident->path);
    if (folder >= 0 && strchr(name, '/')) {
        auto_close int outer = folder;
        auto_free char *inner = xstrndup(name, strcspn(name, "/"));
        folder = open_folder(outer, inner);
    }
    return folder < 0 ? folder : open_regular(folder, path_base(name), O_RDONLY | O_NOFOLLOW);
}

bool incident_mentions(const struct incident *incident, const char *text) {
    auto_free char *problem = NULL;
    auto_free char *summary =
        file_read(incident_open(incident, SUMMARY_FILE), SUMMARY_FILE, SUMMARY_SIZE_MAX, &problem)
            .data;
    return summary && strstr(summary, text);
}

json_t *stacks_read(const struct incident *incident, char **problem) {
    json_t *threads = stacks_decode(incident_open(incident, STACKS_FILE), problem);
    return threads ? json_pack("{so}", "threads", threads) : NULL;
}

json_t *trace_read(const struct incident *incident, char **problem) {
    if (!member_is_set(incident->summary, "has_trace"))
        return NULL;
    json_t *trace =
        load_object(incident_open(incident, TRACE_FILE), TRACE_FILE, TRACE_SIZE_MAX, NULL, problem);
    redact_json(trace);
    return trace;
}

enum reason summary_reason(const json_t *summary) {
    int reason = reason_parse(member_text(summary, "reason"));
    return reason < 0 ? REASON_NONE : (enum reason)reason;
}

bool summary_is_clean_exit(const json_t *summary) {
    return summary_reason(summary) == REASON_EXIT && member_is_set(summary, "exit_code") &&
           member_integer(summary, "exit_code") == 0 && !member_is_set(summary, "mpi_abort");
}

json_t *thread_read(const struct incident *incident, json_int_t tid, char **problem) {
    /* The other threads are most of the file, and a verdict reads one for each rank. */
    json_t *first = stacks_decode_first_thread(incident_open(incident, STACKS_FILE));
    if (first && (!tid || member_integer(first, "tid") == tid))
        return first;
    json_decref(first);
    json_auto_t *stacks = stacks_read(incident, problem);
    const json_t *threads = json_object_get(stacks, "threads");
    size_t index = json_array_size(threads);
    while (index > 1 && member_integer(json_array_get(threads, index - 1), "tid") != tid)
        index--;
    return json_incref(json_array_get(threads, index - 1));
}

void incident_unload(struct incident *incident) {
    json_decref(incident->summary);
    incident->summary = NULL;
    summary_free(incident->typed);
    incident->typed = NULL;
}

void incident_load_head(struct incident *incident, const char *last_key) {
    free(incident->problem);
    incident->problem = NULL;
    incident_unload(incident);
    incident->summary =
        load_summary(incident_open(incident, SUMMARY_FILE), last_key, &incident->problem);
    copy_string(incident->time, sizeof incident->time, member_text(incident->summary, "time"));
    /* Its owner can edit the file, but not where it lies. */
    if (incident->summary) {
        json_object_set_new(incident->summary, "id", json_string(incident->id));
        json_object_set_new(incident->summary, "uid", json_integer(incident->uid));
        redact_summary(incident->summary);
        incident->typed = summary_decode(incident->summary, &incident->problem);
    }
}

bool incident_load(struct incident *incident) {
    incident_load_head(incident, NULL);
    return incident->summary;
}

bool incident_is_removed(const struct incident *incident) {
    struct stat status;
    return !incident->packed && lstat(incident->path, &status) < 0 && errno == ENOENT;
}

struct summary *summary_read_at(int folder, const char *path, char **problem) {
    json_auto_t *json = load_object(open_regular(folder, path, O_RDONLY | O_NOFOLLOW), SUMMARY_FILE,
                                    SUMMARY_SIZE_MAX, NULL, problem);
    return json ? summary_decode(json, problem) : NULL;
}

static FILE *open_stacks(const struct incident *incident, char **problem) {
    int fd = incident_open(incident, STACKS_FILE);
    if (fd < 0) {
        *problem = concat(STACKS_FILE ": ", strerror(-fd), NULL);
        return NULL;
    }
    FILE *stream = fdopen(fd, "r");
    if (!stream)
        xmalloc_failed(BUFSIZ);
    /* jansson reads a byte at a time. */
    __fsetlocking(stream, FSETLOCKING_BYCALLER);
    return stream;
}

struct stacks *incident_read_stacks(const struct incident *incident, char **problem) {
    auto_fclose FILE *stream = open_stacks(incident, problem);
    return stream ? stacks_parse(stream, problem) : NULL;
}

struct stacks *incident_read_thread(const struct incident *incident, int64_t tid, char **problem) {
    auto_fclose FILE *stream = open_stacks(incident, problem);
    if (!stream)
        return NULL;
    /* The other threads are most of the file, and a verdict reads one for each rank. */
    struct stacks *stacks = stacks_parse_first_thread(stream);
    if (stacks && (!tid || stacks->threads->tid == tid))
        return stacks;
    stacks_free(stacks);
    rewind(stream);
    stacks = stacks_parse(stream, problem);
    if (!stacks || !stacks->thread_count) {
        stacks_free(stacks);
        return NULL;
    }
    struct stack_thread *found = &stacks->threads[stacks->thread_count - 1];
    while (found > stacks->threads && found->tid != tid)
        found--;
    struct stack_thread first = stacks->threads[0];
    stacks->threads[0] = *found;
    *found = first;
    return stacks;
}

struct trace *incident_read_trace(const struct incident *incident, char **problem) {
    json_auto_t *json = trace_read(incident, problem);
    struct trace *trace = json ? xmalloc(sizeof *trace) : NULL;
    if (trace)
        record_decode(&trace_record, json, trace);
    return trace;
}
