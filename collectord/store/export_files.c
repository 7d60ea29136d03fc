#include "collectord/store/export_files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/model/json_values.h"
#include "collectord/store/log_writer.h"
#include "collectord/store/secrets/redaction.h"
#include "shm/format/names.h"
#include "shm/format/segment.h"

#define BATCH_SIZE ((size_t)32 << 10)

static void set_error(struct export_file *file, int error) {
    close_fd(&file->fd);
    free(file->problem);
    file->problem = concat(file->name, ": ", strerror(error), NULL);
}

static struct export_file *add_stored(struct export_files *files, const struct incident *incident,
                                      const char *name) {
    struct export_file *file = array_push(files->items, files->count);
    *file = (struct export_file){xstrdup(name), incident_open(incident, name), NULL};
    if (file->fd < 0)
        set_error(file, -file->fd);
    return file;
}

static bool needs_search(const struct export_file *file) {
    return redaction_is_on() && file->fd >= 0;
}

/* The copy takes the stored file's place. end_copy() follows, also if this returns NULL. */
static FILE *begin_copy(struct export_file *file) {
    close_fd(&file->fd);
    file->fd = memfd_create("masked", MFD_CLOEXEC);
    return file->fd < 0 ? NULL : fdopen(fcntl(file->fd, F_DUPFD_CLOEXEC, 0), "w");
}

static void end_copy(struct export_file *file, FILE *copy, bool is_written) {
    if (!copy || fclose(copy) != 0 || !is_written || lseek(file->fd, 0, SEEK_SET) < 0)
        set_error(file, errno);
}

static void replace_with_json(struct export_file *file, const json_t *json, size_t flags) {
    FILE *copy = begin_copy(file);
    end_copy(file, copy, copy && json_dumpf(json, copy, flags) == 0 && fputc('\n', copy) != EOF);
}

static void mask_trace(struct export_file *file, const struct incident *incident) {
    size_t before = redaction_count();
    json_auto_t *trace = trace_read(incident, &file->problem);
    if (!trace)
        close_fd(&file->fd);
    else if (redaction_count() > before)
        replace_with_json(file, trace, TRACE_JSON_FLAGS);
}

static void add_record(struct log_writer *writer, struct text *batch,
                       const struct log_record *record) {
    for (size_t i = 0; i < LOG_FIELD_COUNT; i++) {
        text_append(batch, record->fields[i]);
        text_append(batch, i == LOG_MESSAGE ? "\n" : "\t");
    }
    if (batch->length >= BATCH_SIZE) {
        log_writer_add(writer, batch->data, batch->length);
        *batch = text_over(batch->data, batch->size);
    }
}

/* Of a damaged log, only what could be searched goes out. */
static void mask_log(struct export_file *file, const struct incident *incident) {
    size_t before = redaction_count();
    struct log_reader *reader = log_reader_new(incident_open(incident, LOG_FILE));
    auto_close int stored = file->fd;
    file->fd = -1;
    FILE *copy = begin_copy(file);
    struct log_writer writer = log_writer_on(copy);
    auto_free char *buffer = xmalloc(BATCH_SIZE + LOG_LINE_SIZE_MAX);
    struct text batch = text_over(buffer, BATCH_SIZE + LOG_LINE_SIZE_MAX);
    for (struct log_record record; writer.ok && log_reader_next(reader, &record);)
        add_record(&writer, &batch, &record);
    log_writer_add(&writer, batch.data, batch.length);
    file->problem = log_reader_close(reader);
    end_copy(file, copy, log_writer_finish(&writer));
    if (!file->problem && redaction_count() == before) {
        close_fd(&file->fd);
        file->fd = stored;
        stored = -1;
    }
}

static void mask_attachment(struct export_file *file, json_t *listed) {
    size_t before = redaction_count();
    struct text content = file_read(fcntl(file->fd, F_DUPFD_CLOEXEC, 0), file->name,
                                    (off_t)REGIONS_SIZE_MAX, &file->problem);
    if (!content.data) {
        close_fd(&file->fd);
        return;
    }
    redact_attachment(&content.data, &content.length);
    if (redaction_count() > before) {
        FILE *copy = begin_copy(file);
        end_copy(file, copy,
                 copy && fwrite(content.data, 1, content.length, copy) == content.length);
        json_object_set_new(listed, "size", json_count(content.length));
    } else if (lseek(file->fd, 0, SEEK_SET) < 0) {
        set_error(file, errno);
    }
    free(content.data);
}

static void add_attachments(struct export_files *files, const struct incident *incident) {
    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(incident->summary, "attachments"), index, item) {
        if (member_is_set(item, "problem") || !attachment_name_is_valid(member_text(item, "name")))
            continue;
        auto_free char *name = concat(ATTACHMENTS_FOLDER "/", member_text(item, "name"), NULL);
        struct export_file *file = add_stored(files, incident, name);
        if (needs_search(file))
            mask_attachment(file, item);
    }
}

bool export_files_init(struct export_files *files, struct incident *incident) {
    *files = (struct export_files){0};
    size_t before = redaction_count();
    if (!incident_load(incident))
        return false;
    add_stored(files, incident, SUMMARY_FILE);
    add_stored(files, incident, STACKS_FILE);
    struct export_file *file = member_is_set(incident->summary, "has_trace")
                                   ? add_stored(files, incident, TRACE_FILE)
                                   : NULL;
    if (file && needs_search(file))
        mask_trace(file, incident);
    file = add_stored(files, incident, LOG_FILE);
    if (needs_search(file))
        mask_log(file, incident);
    add_attachments(files, incident);
    files->masked = redaction_count() - before;
    if (files->masked) {
        uint64_t earlier = (uint64_t)member_integer(incident->summary, REDACTED_KEY);
        /* First, since `list` reads only the head of a summary. */
        json_auto_t *summary = json_pack("{so}", REDACTED_KEY, json_count(earlier + files->masked));
        json_object_update_missing(summary, incident->summary);
        replace_with_json(&files->items[0], summary, SUMMARY_JSON_FLAGS);
    }
    return true;
}

void export_files_done(struct export_files *files) {
    for (size_t i = 0; i < files->count; i++) {
        free(files->items[i].name);
        free(files->items[i].problem);
        close_fd(&files->items[i].fd);
    }
    free(files->items);
}
