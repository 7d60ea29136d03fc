#include "collectord/store/draft.h"

#include <errno.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/model/codec.h"
#include "collectord/model/format.h"

#define PIECE_SIZE ((size_t)1 << 20)

static void file_done(struct draft_file *file) {
    free(file->name);
    free(file->content.data);
    close_fd(&file->fd);
}

void draft_done(struct draft *draft) {
    summary_free(draft->summary);
    for (size_t i = 0; i < draft->file_count; i++)
        file_done(&draft->files[i]);
    free(draft->files);
    *draft = (struct draft){0};
}

/* Also if one is the other's folder. */
static bool names_collide(const char *a, const char *b) {
    size_t length = min_size(strlen(a), strlen(b));
    return strncmp(a, b, length) == 0 && strchr("/", a[length]) && strchr("/", b[length]);
}

static bool add(struct draft *draft, struct draft_file file, bool ok) {
    ok &= file_name_is_valid(file.name) && draft->file_count < INCIDENT_FILES_MAX;
    for (size_t i = 0; i < draft->file_count; i++)
        ok &= !names_collide(draft->files[i].name, file.name);
    if (!ok) {
        file_done(&file);
        return false;
    }
    *array_push(draft->files, draft->file_count) = file;
    struct summary *summary = draft->summary;
    if (!summary_lists_file(summary, file.name))
        *array_push(summary->files, summary->file_count) = stored_text_copy(file.name);
    return true;
}

bool draft_add_buffer(struct draft *draft, const char *name, struct blob content) {
    return add(draft, (struct draft_file){xstrdup(name), content, -1}, true);
}

bool draft_add_descriptor(struct draft *draft, const char *name, int fd) {
    struct stat status = {0};
    bool is_file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    return add(draft, (struct draft_file){xstrdup(name), {.size = (size_t)status.st_size}, fd},
               is_file);
}

const struct draft_file *draft_find(const struct draft *draft, const char *name) {
    for (size_t i = 0; i < draft->file_count; i++)
        if (strcmp(draft->files[i].name, name) == 0)
            return &draft->files[i];
    return NULL;
}

int draft_file_read(const struct draft_file *file,
                    int (*take)(void *context, const char *data, size_t size), void *context) {
    size_t size = file->content.size;
    if (file->fd < 0)
        return size ? take(context, file->content.data, size) : 0;
    auto_free char *piece = xmalloc(PIECE_SIZE);
    int result = 0;
    for (size_t at = 0; result == 0 && at < size;) {
        ssize_t step = pread(file->fd, piece, min_size(size - at, PIECE_SIZE), (off_t)at);
        if (step <= 0)
            return step < 0 ? -errno : -EIO;
        result = take(context, piece, (size_t)step);
        at += (size_t)step;
    }
    return result;
}

static struct blob blob_of(json_t *json, size_t flags) {
    char *text = json_dumps(json, flags);
    json_decref(json);
    if (!text)
        xmalloc_failed(0);
    size_t length = strlen(text);
    text[length] = '\n';
    return (struct blob){text, length + 1};
}

struct blob summary_to_blob(const struct summary *summary) {
    return blob_of(summary_encode(summary), SUMMARY_JSON_FLAGS);
}

struct blob stacks_to_blob(const struct stacks *stacks) {
    return blob_of(stacks_to_json(stacks), STACKS_JSON_FLAGS);
}

struct blob trace_to_blob(const struct trace *trace) {
    return blob_of(record_encode(&trace_record, trace), TRACE_JSON_FLAGS);
}

struct summary *summary_from_blob(struct blob blob) {
    json_auto_t *json = json_loadb(blob.data, blob.size, 0, NULL);
    auto_free char *problem = NULL;
    return summary_decode(json, false, &problem);
}

struct stacks *stacks_from_blob(struct blob blob) {
    auto_fclose FILE *stream = blob.size ? fmemopen(blob.data, blob.size, "r") : NULL;
    auto_free char *problem = NULL;
    return stream ? stacks_parse(stream, &problem) : NULL;
}
