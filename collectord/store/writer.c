#include "collectord/store/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/model/format.h"
#include "collectord/store/disk.h"
#include "collectord/store/fallback.h"
#include "collectord/store/folders.h"
#include "collectord/store/reader.h"
#include "shm/format/names.h"

#define ABANDONED_AFTER_SECONDS 86400

/* Everything opened for one incident, to be synced together. */
struct batch {
    struct disk disk;
    int fds[DISK_BATCH_MAX];
    size_t count;
    int result;
};

void incident_files_done(struct incident_files *files) {
    json_decref(files->summary);
    json_decref(files->stacks);
    json_decref(files->trace);
    free(files->log.data);
    for (size_t i = 0; i < files->attachment_count; i++)
        free(files->attachments[i].content.data);
    *files = (struct incident_files){0};
}

bool store_has(int folder, const char *id) {
    return faccessat(folder, id, F_OK, 0) == 0;
}

static int keep(struct batch *batch, int fd) {
    if (fd >= 0)
        batch->fds[batch->count++] = fd;
    else if (batch->result == 0)
        batch->result = -errno;
    return fd;
}

static int add_folder(struct batch *batch, int parent, const char *name) {
    return keep(batch, mkdirat(parent, name, 0700) < 0 && errno != EEXIST
                           ? -1
                           : openat(parent, name, FOLDER_FLAGS));
}

static void add_file(struct batch *batch, int folder, const char *name, struct blob content) {
    int fd = keep(batch, openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (batch->result == 0)
        batch->result = disk_write(&batch->disk, fd, content.data, content.size);
}

static void add_json(struct batch *batch, int folder, const char *name, const json_t *json,
                     size_t flags) {
    auto_free char *text = json_dumps(json, flags);
    if (!text) {
        batch->result = -ENOMEM;
        return;
    }
    size_t length = strlen(text);
    text[length] = '\n';
    add_file(batch, folder, name, (struct blob){text, length + 1});
}

static void remove_files(int parent, const char *name) {
    auto_closedir DIR *listing = listing_open(parent, name);
    for (const char *file; (file = listing_next(listing));)
        unlinkat(dirfd(listing), file, 0);
    unlinkat(parent, name, AT_REMOVEDIR);
}

static void remove_partial(int partials, const char *id) {
    auto_close int folder = openat(partials, id, FOLDER_FLAGS);
    remove_files(folder, ATTACHMENTS_FOLDER);
    remove_files(partials, id);
}

/* Left by a worker that was killed while it wrote an incident that was never tried again. */
static void remove_abandoned(int partials) {
    auto_closedir DIR *listing = listing_open(partials, ".");
    struct stat status;
    for (const char *id; (id = listing_next(listing));)
        if (incident_id_is_valid(id) && fstatat(partials, id, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            status.st_mtime < time(NULL) - ABANDONED_AFTER_SECONDS)
            remove_partial(partials, id);
}

/* Returns the folder `id` among the partial ones, which are batch->fds[0]. */
static int begin(struct batch *batch, int folder, const char *id) {
    *batch = (struct batch){.fds = {-1}};
    disk_init(&batch->disk);
    int partials = add_folder(batch, folder, PARTIAL_FOLDER);
    remove_abandoned(partials);
    remove_partial(partials, id);
    return add_folder(batch, partials, id);
}

static int finish(struct batch *batch, const char *id, int from_folder, int to_folder,
                  const char *name) {
    int result = batch->result;
    if (result == 0)
        result = disk_sync(&batch->disk, batch->fds + 1, batch->count - 1);
    if (result == 0)
        result = disk_rename(&batch->disk, from_folder, name, to_folder, name);
    /* Renaming onto a full folder fails everywhere, NFS too: somebody else stored it first. */
    if (result == 0 || result == -ENOTEMPTY || result == -EEXIST)
        result = disk_sync(&batch->disk, &to_folder, 1);
    for (size_t i = batch->count; i-- > 0;) {
        if (i == 0)
            remove_partial(batch->fds[0], id);
        close(batch->fds[i]);
    }
    disk_done(&batch->disk);
    return result;
}

static int write_into(int folder, const char *id, const struct incident_files *files) {
    struct batch batch;
    int partial = begin(&batch, folder, id);
    add_json(&batch, partial, SUMMARY_FILE, files->summary, SUMMARY_JSON_FLAGS);
    add_json(&batch, partial, STACKS_FILE, files->stacks, STACKS_JSON_FLAGS);
    if (files->trace)
        add_json(&batch, partial, TRACE_FILE, files->trace, TRACE_JSON_FLAGS);
    add_file(&batch, partial, LOG_FILE, files->log);
    int attachments =
        files->attachment_count ? add_folder(&batch, partial, ATTACHMENTS_FOLDER) : -1;
    for (size_t i = 0; i < files->attachment_count; i++)
        add_file(&batch, attachments, files->attachments[i].name, files->attachments[i].content);
    return finish(&batch, id, batch.fds[0], folder, id);
}

/* At once, since a later try would lack the stacks of a process that has ended meanwhile. */
int store_write(int folder, const char *id, const struct incident_files *files) {
    int result = write_into(folder, id, files);
    for (size_t i = 0; result < 0 && i < store_fallback_count(); i++) {
        auto_close int other = store_open_fallback_folder(i, true);
        if (other >= 0 && write_into(other, id, files) == 0)
            result = 0;
    }
    return result;
}

static int amend_in(int folder, const char *id, const char *key, json_t *value) {
    auto_close int incident = openat(folder, id, FOLDER_FLAGS);
    /* Two processes may each have a member to replace. */
    flock(incident, LOCK_EX);
    auto_free char *problem = NULL;
    json_auto_t *summary = summary_read(incident, SUMMARY_FILE, &problem);
    if (!summary)
        return -ENOENT;
    if (json_equal(json_object_get(summary, key), value))
        return 0;
    json_object_set(summary, key, value);
    struct batch batch;
    int partial = begin(&batch, folder, id);
    add_json(&batch, partial, SUMMARY_FILE, summary, SUMMARY_JSON_FLAGS);
    return finish(&batch, id, partial, incident, SUMMARY_FILE);
}

int store_amend(int folder, const char *id, const char *key, json_t *value) {
    int result = amend_in(folder, id, key, value);
    for (size_t i = 0; result == -ENOENT && i < store_fallback_count(); i++) {
        auto_close int other = store_open_fallback_folder(i, false);
        result = amend_in(other, id, key, value);
    }
    return result;
}

int store_discard(int folder, const char *id) {
    mkdirat(folder, PARTIAL_FOLDER, 0700);
    auto_close int partials = openat(folder, PARTIAL_FOLDER, FOLDER_FLAGS);
    if (partials < 0)
        return -errno;
    remove_partial(partials, id);
    if (renameat(folder, id, partials, id) < 0)
        return errno == ENOTEMPTY ? -EBUSY : -errno;
    remove_partial(partials, id);
    return 0;
}
