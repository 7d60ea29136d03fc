#include "collectord/store/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio_ext.h>
#include <sys/stat.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/model/codec.h"
#include "collectord/model/format.h"
#include "collectord/store/secrets/redaction.h"
#include "shm/format/trace.h"

/* Room for every group of every library. */
#define SUMMARY_SIZE_MAX ((off_t)4 << 20)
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

void incident_unload(struct incident *incident) {
    summary_free(incident->summary);
    incident->summary = NULL;
}

void incident_load_head(struct incident *incident, const char *last_key) {
    free(incident->problem);
    incident->problem = NULL;
    *incident->time = '\0';
    incident_unload(incident);
    json_auto_t *json = load_object(incident_open(incident, SUMMARY_FILE), SUMMARY_FILE,
                                    SUMMARY_SIZE_MAX, last_key, &incident->problem);
    redact_summary(json);
    incident->summary = json ? summary_decode(json, last_key, &incident->problem) : NULL;
    if (!incident->summary)
        return;
    copy_string(incident->time, sizeof incident->time,
                json_string_value(json_object_get(json, "time")));
    /* Its owner can edit the file, but not where it lies. */
    stored_text_set(&incident->summary->id, incident->id);
    incident->summary->uid = incident->uid;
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
    return json ? summary_decode(json, false, problem) : NULL;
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

static struct stacks *(*reviser)(struct stacks *stacks);

void incident_set_stack_reviser(struct stacks *(*revise)(struct stacks *stacks)) {
    reviser = revise;
}

static struct stacks *revised(struct stacks *stacks) {
    return stacks && reviser ? reviser(stacks) : stacks;
}

struct stacks *incident_read_stacks(const struct incident *incident, char **problem) {
    auto_fclose FILE *stream = open_stacks(incident, problem);
    return stream ? revised(stacks_parse(stream, problem)) : NULL;
}

struct stacks *incident_read_thread(const struct incident *incident, int64_t tid, char **problem) {
    auto_fclose FILE *stream = open_stacks(incident, problem);
    if (!stream)
        return NULL;
    /* The other threads are most of the file, and a verdict reads one for each rank. */
    struct stacks *stacks = stacks_parse_first_thread(stream);
    if (stacks && (!tid || stacks->threads->tid == tid))
        return revised(stacks);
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
    return revised(stacks);
}

struct trace *incident_read_trace(const struct incident *incident, char **problem) {
    if (!incident->summary || !incident->summary->has_trace)
        return NULL;
    json_auto_t *json =
        load_object(incident_open(incident, TRACE_FILE), TRACE_FILE, TRACE_SIZE_MAX, NULL, problem);
    redact_json(json);
    struct trace *trace = json ? xmalloc(sizeof *trace) : NULL;
    if (trace)
        record_decode(&trace_record, json, trace);
    return trace;
}
