#include "collectord/store/archive_reader.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <limits.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/base/string_index.h"
#include "collectord/base/temporary.h"
#include "collectord/model/format.h"
#include "shm/format/names.h"

/* More than a store holds by default. */
#define UNPACKED_GIB_MAX 16
#define UNPACKED_SIZE_MAX ((uint64_t)UNPACKED_GIB_MAX << 30)
/* A smaller file costs less to unpack than to look up in its summary. */
#define LOOKED_UP_SIZE_MIN (1 << 20)
/* As on a disk. So the limit also bounds the number of files, and with it the index. */
#define FILE_SIZE_MIN 4096
#define BUFFER_SIZE ((size_t)64 << 10)

struct reading {
    struct unpacking *unpacking;
    struct archive *archive;
    const char *path;
    uid_t owner;
    size_t first;                /* in the catalog, of this archive's incidents */
    struct string_index folders; /* theirs, in the same order */
    char *problem;               /* the first */
};

bool is_archive_name(const char *name) {
    static const char *const endings[] = {".tar", ".tar.gz", ".tar.xz", ".tar.zst",
                                          ".tgz", ".txz",    ".tzst"};
    size_t length = strlen(name);
    for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
        if (length > strlen(endings[i]) &&
            strcmp(name + length - strlen(endings[i]), endings[i]) == 0)
            return true;
    return false;
}

static void note_problem(struct reading *reading) {
    const char *text = archive_error_string(reading->archive);
    if (!reading->problem)
        reading->problem = xstrdup(text ? text : "it is cut short");
}

/* The name of the folder that holds `path`. The caller frees it. */
static char *parent_name(const char *path) {
    auto_free char *parent = xstrndup(path, (size_t)(path_base(path) - path));
    if (*parent)
        parent[strlen(parent) - 1] = '\0';
    return xstrdup(path_base(parent));
}

/* The end of `member` that would be a name inside an incident's folder, if the command may need it.
 */
static const char *needed_name(const struct reading *reading, const char *member) {
    const char *name = path_base(member);
    auto_free char *parent = parent_name(member);
    if (!incident_id_is_valid(parent)) {
        if (!*parent || !reading->unpacking->catalog->unpacks_attachments)
            return NULL;
        name -= strlen(parent) + 1;
    }
    return strcmp(name, SUMMARY_FILE) == 0 || file_name_is_valid(name) ? name : NULL;
}

/* NULL if `folder` is not an incident's. */
static struct incident *incident_in(struct reading *reading, const char *folder) {
    struct catalog *catalog = reading->unpacking->catalog;
    auto_free char *user = parent_name(folder);
    if (!incident_id_is_valid(path_base(folder)) || strcmp(user, PARTIAL_FOLDER) == 0)
        return NULL;
    size_t index = reading->first + string_index_add(&reading->folders, folder);
    if (index < catalog->count)
        return &catalog->incidents[index];
    struct packed *packed = xmalloc(sizeof *packed);
    *packed = (struct packed){.archive = xstrdup(reading->path), .spool = fileno(catalog->spool)};
    char *path = concat(reading->path, "/", folder, NULL);
    *array_push(catalog->incidents, catalog->count) =
        (struct incident){.path = path,
                          .id = path_base(path),
                          .uid = user_of_folder(user, reading->owner),
                          .packed = packed};
    return &catalog->incidents[index];
}

/* Such as a core file that its user has put there. tar may put the summary later, and then it is
 * not known yet. */
static bool is_known_as_unlisted(struct catalog *catalog, struct incident *incident,
                                 const char *name) {
    bool is_unlisted = fflush(catalog->spool) == 0 && incident_load(incident) &&
                       strcmp(name, SUMMARY_FILE) != 0 &&
                       !summary_lists_file(incident->summary, name);
    incident_unload(incident);
    return is_unlisted;
}

static void give_up_on_spool(struct reading *reading, int error) {
    complain("cannot unpack %s in %s: %s; set TMPDIR to another folder", reading->path,
             temporary_folder(), strerror(error));
    reading->unpacking->gave_up = true;
}

static bool is_within_limit(struct reading *reading, uint64_t size) {
    struct unpacking *unpacking = reading->unpacking;
    size = size < FILE_SIZE_MIN ? FILE_SIZE_MIN : size;
    if (size <= UNPACKED_SIZE_MAX - unpacking->size) {
        unpacking->size += size;
        return true;
    }
    complain("cannot unpack %s: one command unpacks at most %d GiB; name fewer archives, or "
             "extract them with tar",
             reading->path, UNPACKED_GIB_MAX);
    unpacking->gave_up = true;
    return false;
}

/* Keeps what there is of a file that is cut short. Returns libarchive's status. */
static int spool_entry(struct reading *reading, struct archive_entry *entry) {
    const char *member = archive_entry_pathname(entry);
    bool is_file = member && strlen(member) < PATH_MAX &&
                   archive_entry_filetype(entry) == AE_IFREG && !archive_entry_hardlink(entry);
    const char *name = is_file ? needed_name(reading, member) : NULL;
    auto_free char *folder =
        name && name > member ? xstrndup(member, (size_t)(name - member) - 1) : NULL;
    struct incident *incident = folder ? incident_in(reading, folder) : NULL;
    uint64_t size = (uint64_t)archive_entry_size(entry);
    if (!incident ||
        (size >= LOOKED_UP_SIZE_MIN &&
         is_known_as_unlisted(reading->unpacking->catalog, incident, name)) ||
        !is_within_limit(reading, size))
        return ARCHIVE_OK;

    struct packed *packed = incident->packed;
    FILE *spool = reading->unpacking->catalog->spool;
    struct packed_file *file = array_push(packed->files, packed->count);
    *file = (struct packed_file){xstrdup(name), ftello(spool), 0};
    char buffer[BUFFER_SIZE];
    la_ssize_t step = 0;
    while (file->size < archive_entry_size(entry) &&
           (step = archive_read_data(reading->archive, buffer, sizeof buffer)) > 0) {
        if (fwrite(buffer, 1, (size_t)step, spool) != (size_t)step) {
            give_up_on_spool(reading, errno);
            break;
        }
        file->size += step;
    }
    return step < 0 ? (int)step : ARCHIVE_OK;
}

static void spool_entries(struct reading *reading) {
    struct archive *archive = reading->archive;
    for (int status = ARCHIVE_OK; status != ARCHIVE_FATAL && !reading->unpacking->gave_up;) {
        struct archive_entry *entry;
        status = archive_read_next_header(archive, &entry);
        if (status == ARCHIVE_EOF) {
            /* libarchive is content with an end between two members, without tar's end mark. */
            if (archive_filter_bytes(archive, 0) == archive_read_header_position(archive))
                note_problem(reading);
            return;
        }
        /* A warning is about a name that the locale cannot express. */
        if (status == ARCHIVE_OK || status == ARCHIVE_WARN)
            status = spool_entry(reading, entry);
        if (status != ARCHIVE_OK)
            note_problem(reading);
    }
}

/* The archive's one line has told of those whose summary it has lost. */
static void salvage_from(struct catalog *catalog, size_t first) {
    size_t kept = first;
    for (size_t i = first; i < catalog->count; i++) {
        struct incident *incident = &catalog->incidents[i];
        incident->packed->archive_is_damaged = true;
        bool is_readable = incident_load(incident);
        incident_unload(incident);
        if (is_readable)
            catalog->incidents[kept++] = *incident;
        else
            incident_done(incident);
    }
    catalog->count = kept;
}

static void read_entries(struct reading *reading) {
    struct unpacking *unpacking = reading->unpacking;
    struct catalog *catalog = unpacking->catalog;
    if (!catalog->spool && !(catalog->spool = temporary_stream_open())) {
        give_up_on_spool(reading, errno);
        return;
    }
    spool_entries(reading);
    if (!unpacking->gave_up && fflush(catalog->spool) != 0)
        give_up_on_spool(reading, errno);
    if (unpacking->gave_up || !reading->problem)
        return;
    salvage_from(catalog, reading->first);
    complain("the archive %s is damaged, and only part of it is read: %s", reading->path,
             reading->problem);
    unpacking->met_damage = true;
}

bool unpack_archive(struct unpacking *unpacking, int fd, const char *path) {
    auto_close int file = fd;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0) {
        complain("cannot read the archive %s: %s", path,
                 fd == -EINVAL ? "it is not a regular file" : strerror(fd < 0 ? -fd : errno));
        unpacking->met_damage = true;
        return false;
    }
    struct archive *archive = archive_read_new();
    if (!archive)
        xmalloc_failed(BUFFER_SIZE);
    archive_read_support_format_tar(archive);
    archive_read_support_filter_gzip(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_zstd(archive);
    /* Else what `cat` has joined would be read up to the first end mark, with no word of it. */
    archive_read_set_format_option(archive, "tar", "read_concatenated_archives", "1");
    struct reading reading = {unpacking, archive, path, status.st_uid,
                              .first = unpacking->catalog->count};
    bool is_archive = archive_read_open_fd(archive, fd, BUFFER_SIZE) == ARCHIVE_OK;
    if (is_archive) {
        read_entries(&reading);
    } else {
        note_problem(&reading);
        complain("cannot read %s as a tar archive, plain or compressed with gzip, xz or zstd: %s",
                 path, reading.problem);
        unpacking->met_damage = true;
    }
    archive_read_free(archive);
    string_index_done(&reading.folders);
    free(reading.problem);
    return is_archive;
}
