#include "collectord/store/export_files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/store/draft.h"
#include "collectord/store/log_writer.h"
#include "collectord/store/secrets/redaction.h"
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

/* Frees the content. */
static void replace_with(struct export_file *file, struct blob content) {
    FILE *copy = begin_copy(file);
    end_copy(file, copy, copy && fwrite(content.data, 1, content.size, copy) == content.size);
    free(content.data);
}

static void mask_trace(struct export_file *file, const struct incident *incident) {
    size_t before = redaction_count();
    auto_trace struct trace *trace = incident_read_trace(incident, &file->problem);
    if (!trace)
        close_fd(&file->fd);
    else if (redaction_count() > before)
        replace_with(file, trace_to_blob(trace));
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

static void set_attachment_size(struct summary *summary, const char *file, size_t size) {
    for (size_t i = 0; i < summary->attachment_count; i++)
        if (starts_with(file, ATTACHMENTS_FOLDER "/") &&
            strcmp(summary->attachments[i].name, path_base(file)) == 0)
            summary->attachments[i].size = optional_if(true, (int64_t)size);
}

static void mask_bytes(struct export_file *file, const struct incident *incident) {
    size_t before = redaction_count();
    struct text content = file_read(fcntl(file->fd, F_DUPFD_CLOEXEC, 0), file->name,
                                    (off_t)REGIONS_SIZE_MAX, &file->problem);
    if (!content.data) {
        close_fd(&file->fd);
        return;
    }
    redact_attachment(&content.data, &content.length);
    if (redaction_count() > before) {
        set_attachment_size(incident->summary, file->name, content.length);
        replace_with(file, (struct blob){content.data, content.length});
        return;
    }
    free(content.data);
    if (lseek(file->fd, 0, SEEK_SET) < 0)
        set_error(file, errno);
}

/* The files whose format is known, the most telling first. Any other is searched as plain bytes. */
static const struct {
    const char *name;
    void (*mask)(struct export_file *file, const struct incident *incident);
} formats[] = {
    {STACKS_FILE, NULL}, {TRACE_FILE, mask_trace}, {LOG_FILE, mask_log}, {NULL, mask_bytes}};

static size_t format_of(const char *name) {
    size_t format = 0;
    while (formats[format].name && strcmp(formats[format].name, name) != 0)
        format++;
    return format;
}

bool export_files_init(struct export_files *files, struct incident *incident) {
    *files = (struct export_files){0};
    size_t before = redaction_count();
    if (!incident_load(incident))
        return false;
    struct summary *summary = incident->summary;
    add_stored(files, incident, SUMMARY_FILE);
    for (size_t format = 0; format < ARRAY_SIZE(formats); format++)
        for (size_t i = 0; i < summary->file_count; i++) {
            if (format_of(summary->files[i]) != format)
                continue;
            struct export_file *file = add_stored(files, incident, summary->files[i]);
            if (formats[format].mask && redaction_is_on() && file->fd >= 0)
                formats[format].mask(file, incident);
        }
    files->masked = redaction_count() - before;
    summary->redacted += files->masked;
    if (files->masked)
        replace_with(&files->items[0], summary_to_blob(summary));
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
