#include "collectord/retention/incident_info.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/model/format.h"
#include "collectord/model/json_values.h"
#include "collectord/store/reader.h"

#define BLOCK_SIZE 4096
/* What an NFS client leaves in place of a replaced file that is still open. */
#define NFS_GHOST_PREFIX ".nfs"

static enum severity severity_of(const json_t *summary) {
    switch (summary_reason(summary)) {
    case REASON_PEER:
        return SEVERITY_PEER;
    case REASON_ERROR:
    case REASON_REQUEST:
        return SEVERITY_HARMLESS;
    case REASON_CRASH:
    case REASON_KILLED:
    case REASON_OOM:
    case REASON_HANG:
        return SEVERITY_FAILED;
    case REASON_EXIT:
        return summary_is_clean_exit(summary) ? SEVERITY_HARMLESS : SEVERITY_FAILED;
    default:
        return SEVERITY_STOPPED;
    }
}

/* Without messages and addresses, which differ from one turn of a crash loop to the next. */
static uint64_t signature_of(const json_t *summary) {
    const json_t *place = json_object_get(summary, "place");
    auto_free char *text = string_printf(
        "%s\t%s\t%lld\t%s\t%s\t%lld\t%s\t%lld\t%s", member_text(summary, "command"),
        member_text(summary, "directory"), member_integer(summary, "rank"),
        member_text(summary, "reason"), member_text(summary, "signal"),
        member_integer(summary, "exit_code"), member_text(place, "file"),
        member_integer(place, "line"), member_text(json_object_get(summary, "exception"), "type"));
    return hash_string(text);
}

static struct incident_info incident_info_of_summary(const char *id, const json_t *summary,
                                                     time_t fallback) {
    const json_t *launch = json_object_get(summary, "launch");
    const char *job =
        json_is_object(launch) ? member_text(launch, "key") : member_text(summary, "job");
    struct incident_info info = {
        .severity = severity_of(summary), .size = BLOCK_SIZE, .job = *job ? hash_string(job) : 0};
    info.signature = signature_of(summary) ^ info.job;
    copy_string(info.id, sizeof info.id, id);
    info.time_ns = member_time_ns(summary, "time");
    if (!info.time_ns)
        info.time_ns =
            (int64_t)min_size(fallback < 0 ? 0 : (size_t)fallback, UINT32_MAX) * NS_PER_SECOND;
    return info;
}

static void add_size(struct incident_info *info, size_t size) {
    info->size = min_size(info->size + round_up(size, BLOCK_SIZE), INCIDENT_SIZE_MAX);
}

struct incident_info incident_info_of_files(const char *id, const struct incident_files *files) {
    struct incident_info info = incident_info_of_summary(id, files->summary, 0);
    add_size(&info, json_dumpb(files->summary, NULL, 0, SUMMARY_JSON_FLAGS) + 1);
    add_size(&info, json_dumpb(files->stacks, NULL, 0, STACKS_JSON_FLAGS) + 1);
    add_size(&info, files->trace ? json_dumpb(files->trace, NULL, 0, TRACE_JSON_FLAGS) + 1 : 0);
    add_size(&info, files->log.size);
    add_size(&info, files->attachment_count ? BLOCK_SIZE : 0);
    for (size_t i = 0; i < files->attachment_count; i++)
        add_size(&info, files->attachments[i].content.size);
    return info;
}

struct inspection {
    struct incident_info info;
    json_t *summary; /* NULL if it is damaged */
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

static bool names_attachment(const json_t *summary, const char *name) {
    return element_with(json_object_get(summary, "attachments"), "name", name);
}

static void inspect_attachments(struct inspection *found, int incident) {
    auto_closedir DIR *listing = listing_open(incident, ATTACHMENTS_FOLDER);
    found->has_foreign_file |= !listing;
    add_size(&found->info, BLOCK_SIZE);
    struct stat status;
    for (const char *name; (name = next_entry(listing, &status));) {
        if (S_ISREG(status.st_mode) && names_attachment(found->summary, name))
            add_size(&found->info, (size_t)status.st_size);
        else
            found->has_foreign_file = true;
    }
}

static void inspect_entry(struct inspection *found, int incident, const char *name,
                          const struct stat *status) {
    bool is_file = S_ISREG(status->st_mode);
    found->has_summary_file |= is_file && strcmp(name, SUMMARY_FILE) == 0;
    if (S_ISDIR(status->st_mode) && strcmp(name, ATTACHMENTS_FOLDER) == 0)
        inspect_attachments(found, incident);
    else if (is_file && strcmp(name, KEEP_FILE) == 0 && status->st_size == 0)
        found->is_marked = true;
    else if (is_file && is_incident_file(name))
        add_size(&found->info, (size_t)status->st_size);
    else
        found->has_foreign_file = true;
}

static bool inspect(int folder, const char *id, struct inspection *found) {
    auto_closedir DIR *listing = incident_id_is_valid(id) ? listing_open(folder, id) : NULL;
    struct stat status;
    if (!listing || fstat(dirfd(listing), &status) < 0)
        return false;
    auto_free char *problem = NULL;
    json_auto_t *summary = summary_read(dirfd(listing), SUMMARY_FILE, &problem);
    *found = (struct inspection){.info = incident_info_of_summary(id, summary, status.st_mtime),
                                 .summary = summary,
                                 .is_read_only = !(status.st_mode & S_IWUSR)};
    for (const char *name; (name = next_entry(listing, &status));)
        inspect_entry(found, dirfd(listing), name, &status);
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
