#include "collectord/store/incident_info.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/model/format.h"
#include "collectord/store/reader.h"
#include "shm/base/clock.h"

#define BLOCK_SIZE 4096
/* What an NFS client leaves in place of a replaced file that is still open. */
#define NFS_GHOST_PREFIX ".nfs"

/* Without messages and addresses, which differ from one turn of a crash loop to the next. */
static uint64_t signature_of(const struct summary *summary) {
    const struct source_place *place = summary->place;
    auto_free char *text = string_printf(
        "%s\t%s\t%" PRId64 "\t%s\t%d\t%" PRId64 "\t%s\t%" PRId64 "\t%s", summary->command,
        summary->directory, summary->rank.value, summary_reason_name(summary), summary->signal,
        summary->exit_code.value, place ? place->file : "", place ? place->line : 0,
        summary->exception ? summary->exception->type : "");
    return hash_string(text);
}

/* `summary` is NULL if it is damaged. */
static struct incident_info incident_info_of_summary(const char *id, const struct summary *summary,
                                                     time_t fallback) {
    struct incident_info info = {.severity = SEVERITY_STOPPED, .size = BLOCK_SIZE};
    copy_string(info.id, sizeof info.id, id);
    if (summary) {
        info.severity = summary->end == END_CLEAN_EXIT ? SEVERITY_HARMLESS
                                                       : reason_traits(summary->reason)->severity;
        info.job = summary->launch ? summary->launch->key
                   : *summary->job ? hash_string(summary->job)
                                   : 0;
        info.signature = signature_of(summary) ^ info.job;
        info.time_ns = summary->time_ns;
    }
    if (!info.time_ns)
        info.time_ns =
            (int64_t)min_size(fallback < 0 ? 0 : (size_t)fallback, UINT32_MAX) * NS_PER_SECOND;
    return info;
}

static void add_size(struct incident_info *info, size_t size) {
    info->size = min_size(info->size + round_up(size, BLOCK_SIZE), INCIDENT_SIZE_MAX);
}

struct incident_info incident_info_of_draft(const char *id, const struct draft *draft) {
    /* As it will be read back, so that a later scan finds the same. */
    struct blob text = summary_to_blob(draft->summary);
    auto_summary struct summary *summary = summary_from_blob(text);
    struct incident_info info = incident_info_of_summary(id, summary, 0);
    add_size(&info, text.size);
    free(text.data);
    for (size_t i = 0; i < draft->file_count; i++) {
        add_size(&info, draft->files[i].content.size);
        if (summary_file_opens_folder(draft->summary, draft->files[i].name))
            add_size(&info, BLOCK_SIZE);
    }
    return info;
}

struct inspection {
    struct incident_info info;
    const struct summary *summary; /* NULL if it is damaged */
    bool has_summary_file;
    bool is_marked;
    bool is_read_only;
    bool has_foreign_file;
};

static const char *next_entry(DIR *listing, struct stat *status) {
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        const char *name = entry->d_name;
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
            !starts_with(name, NFS_GHOST_PREFIX) &&
            fstatat(dirfd(listing), name, status, AT_SYMLINK_NOFOLLOW) == 0)
            return name;
    }
    return NULL;
}

/* A damaged summary leaves only the names that any incident may have. */
static bool is_listed(const struct inspection *found, const char *name) {
    return found->summary ? summary_lists_file(found->summary, name)
                          : strcmp(name, STACKS_FILE) == 0 || strcmp(name, TRACE_FILE) == 0 ||
                                strcmp(name, LOG_FILE) == 0;
}

static void inspect_file(struct inspection *found, const char *name, const struct stat *status) {
    bool is_summary = strcmp(name, SUMMARY_FILE) == 0;
    bool is_file = S_ISREG(status->st_mode);
    found->has_summary_file |= is_file && is_summary;
    if (is_file && strcmp(name, KEEP_FILE) == 0 && status->st_size == 0)
        found->is_marked = true;
    else if (is_file && (is_summary || is_listed(found, name)))
        add_size(&found->info, (size_t)status->st_size);
    else
        found->has_foreign_file = true;
}

static void inspect_folder(struct inspection *found, int incident, const char *folder) {
    auto_closedir DIR *listing = listing_open(incident, folder);
    found->has_foreign_file |=
        !listing || !found->summary || !summary_first_file_in(found->summary, folder);
    add_size(&found->info, BLOCK_SIZE);
    struct stat status;
    for (const char *name; (name = next_entry(listing, &status));) {
        auto_free char *path = concat(folder, "/", name, NULL);
        inspect_file(found, path, &status);
    }
}

static bool inspect(int folder, const char *id, struct inspection *found) {
    auto_closedir DIR *listing = incident_id_is_valid(id) ? listing_open(folder, id) : NULL;
    struct stat status;
    if (!listing || fstat(dirfd(listing), &status) < 0)
        return false;
    auto_free char *problem = NULL;
    auto_summary struct summary *summary = summary_read_at(dirfd(listing), SUMMARY_FILE, &problem);
    *found = (struct inspection){.info = incident_info_of_summary(id, summary, status.st_mtime),
                                 .summary = summary,
                                 .is_read_only = !(status.st_mode & S_IWUSR)};
    for (const char *name; (name = next_entry(listing, &status));)
        if (S_ISDIR(status.st_mode))
            inspect_folder(found, dirfd(listing), name);
        else
            inspect_file(found, name, &status);
    found->summary = NULL;
    found->info.kept = found->is_marked || found->is_read_only || found->has_foreign_file;
    return found->has_summary_file;
}

bool incident_info_read(int folder, const char *id, struct incident_info *out) {
    struct inspection found;
    if (!inspect(folder, id, &found))
        return false;
    *out = found.info;
    return true;
}

int incident_info_remove(int folder, const char *id, bool even_if_marked) {
    struct inspection found;
    if (!inspect(folder, id, &found))
        return -ENOENT;
    if (found.has_foreign_file || (found.info.kept && !even_if_marked))
        return -ENOTEMPTY;
    return store_discard(folder, id);
}

int incident_info_mark_kept(int folder, const char *id, bool kept) {
    struct inspection found;
    auto_closedir DIR *incident = listing_open(folder, id);
    if (!incident || !inspect(folder, id, &found))
        return -ENOENT;
    if (!kept) {
        if (found.is_marked && unlinkat(dirfd(incident), KEEP_FILE, 0) < 0)
            return -errno;
        return found.has_foreign_file ? -ENOTEMPTY : found.is_read_only ? -EACCES : 0;
    }
    auto_close int mark =
        openat(dirfd(incident), KEEP_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return (mark < 0 && errno != EEXIST) || fsync(dirfd(incident)) < 0 ? -errno : 0;
}
