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
#include "collectord/store/job_index.h"
#include "collectord/store/log_writer.h"
#include "collectord/store/reader.h"
#include "shm/format/names.h"

#define ABANDONED_AFTER_SECONDS 86400

/* Everything opened for one incident, to be synced together. */
struct batch {
    struct disk disk;
    int fds[DISK_BATCH_MAX]; /* the partial folders, the incident's, and then what that holds */
    size_t count;
    size_t written; /* of the last file */
    int result;
};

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

static int append(void *context, const char *data, size_t size) {
    struct batch *batch = context;
    batch->written += size;
    return disk_write(&batch->disk, batch->fds[batch->count - 1], data, size,
                      batch->written - size);
}

/* For a file and its folder. */
static void make_room(struct batch *batch) {
    if (batch->count + 2 <= DISK_BATCH_MAX)
        return;
    int result = disk_sync(&batch->disk, batch->fds + 2, batch->count - 2);
    batch->result = result < 0 ? result : 0;
    while (batch->count > 2)
        close(batch->fds[--batch->count]);
}

static void add_file(struct batch *batch, int folder, const struct draft_file *file) {
    if (batch->result == 0)
        make_room(batch);
    if (batch->result < 0)
        return;
    auto_free char *inner = xstrndup(file->name, strcspn(file->name, "/"));
    if (strchr(file->name, '/'))
        folder = add_folder(batch, folder, inner);
    keep(batch,
         openat(folder, path_base(file->name), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    batch->written = 0;
    if (batch->result == 0)
        batch->result = draft_file_read(file, append, batch);
}

static void add_summary(struct batch *batch, int folder, const struct summary *summary) {
    struct draft_file file = {SUMMARY_FILE, summary_to_blob(summary), -1};
    add_file(batch, folder, &file);
    free(file.content.data);
}

static void remove_files(int parent, const char *name) {
    auto_closedir DIR *listing = listing_open(parent, name);
    for (const char *file; (file = listing_next(listing));)
        unlinkat(dirfd(listing), file, 0);
    unlinkat(parent, name, AT_REMOVEDIR);
}

static void remove_partial(int partials, const char *id) {
    auto_closedir DIR *listing = listing_open(partials, id);
    for (const char *name; (name = listing_next(listing));)
        if (unlinkat(dirfd(listing), name, 0) < 0)
            remove_files(dirfd(listing), name);
    unlinkat(partials, id, AT_REMOVEDIR);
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

static int write_into(int folder, const char *id, const struct draft *draft) {
    struct batch batch;
    int partial = begin(&batch, folder, id);
    add_summary(&batch, partial, draft->summary);
    for (size_t i = 0; i < draft->file_count; i++)
        add_file(&batch, partial, &draft->files[i]);
    int result = finish(&batch, id, batch.fds[0], folder, id);
    if (result == 0)
        job_index_add(folder, id, draft->summary);
    return result;
}

/* At once, since a later try would lack the stacks of a process that has ended meanwhile. */
int store_write_draft(int folder, const char *id, const struct draft *draft) {
    int result = write_into(folder, id, draft);
    for (size_t i = 0; result < 0 && i < store_fallback_count(); i++) {
        auto_close int other = store_open_fallback_folder(i, true);
        if (other >= 0 && write_into(other, id, draft) == 0)
            result = 0;
    }
    return result;
}

int store_write_summary(int folder, struct summary *summary) {
    __attribute__((cleanup(draft_done))) struct draft draft = {.summary = summary};
    auto_stacks struct stacks *stacks = stacks_new();
    struct blob log = {0};
    FILE *stream = open_memstream(&log.data, &log.size);
    struct log_writer writer = log_writer_on(stream);
    log_writer_finish(&writer);
    close_file(&stream);
    draft_add_buffer(&draft, STACKS_FILE, stacks_to_blob(stacks));
    draft_add_buffer(&draft, LOG_FILE, log);
    return store_write_draft(folder, summary->id, &draft);
}

static int amend_in(int folder, const char *id, summary_change *change, const void *context) {
    auto_close int incident = openat(folder, id, FOLDER_FLAGS);
    /* Two processes may each have a member to replace. */
    flock(incident, LOCK_EX);
    auto_free char *problem = NULL;
    auto_summary struct summary *summary = summary_read_at(incident, SUMMARY_FILE, &problem);
    if (!summary)
        return -ENOENT;
    auto_summary struct summary *before = record_copy(&summary_record, summary);
    change(summary, context);
    if (record_equal(&summary_record, before, summary))
        return 0;
    struct batch batch;
    int partial = begin(&batch, folder, id);
    add_summary(&batch, partial, summary);
    return finish(&batch, id, partial, incident, SUMMARY_FILE);
}

int store_amend_summary(int folder, const char *id, summary_change *change, const void *context) {
    int result = amend_in(folder, id, change, context);
    for (size_t i = 0; result == -ENOENT && i < store_fallback_count(); i++) {
        auto_close int other = store_open_fallback_folder(i, false);
        result = amend_in(other, id, change, context);
    }
    return result;
}

int store_replace_file(int folder, const char *id, const char *name, struct blob content) {
    auto_close int incident = openat(folder, id, FOLDER_FLAGS);
    if (incident < 0)
        return -errno;
    /* An amendment would use the same partial folder. */
    flock(incident, LOCK_EX);
    struct batch batch;
    int partial = begin(&batch, folder, id);
    add_file(&batch, partial, &(struct draft_file){(char *)name, content, -1});
    return finish(&batch, id, partial, incident, name);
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
