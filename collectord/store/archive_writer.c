#include "collectord/store/archive_writer.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <unistd.h>

#include "collectord/base/memory.h"
#include "collectord/store/export_files.h"
#include "shm/base/clock.h"

#define BUFFER_SIZE ((size_t)64 << 10)

static void check_output(struct archive_writer *writer, bool is_written) {
    if (is_written || writer->problem)
        return;
    int error = archive_errno(writer->archive);
    const char *text = error > 0 ? strerror(error) : archive_error_string(writer->archive);
    writer->problem = xstrdup(text ? text : strerror(EIO));
}

/* Not by archive_write_add_filter(), for which a static link needs every filter's library. */
static int add_compression(struct archive *archive, const char *path) {
    static const struct {
        const char *endings[2];
        int (*add_filter)(struct archive *);
    } kinds[] = {{{".gz", ".tgz"}, archive_write_add_filter_gzip},
                 {{".xz", ".txz"}, archive_write_add_filter_xz},
                 {{".zst", ".tzst"}, archive_write_add_filter_zstd}};
    const char *ending = path ? strrchr(path, '.') : NULL;
    for (size_t i = 0; ending && i < ARRAY_SIZE(kinds); i++)
        if (strcmp(ending, kinds[i].endings[0]) == 0 || strcmp(ending, kinds[i].endings[1]) == 0)
            return kinds[i].add_filter(archive);
    return ARCHIVE_OK;
}

void archive_writer_init(struct archive_writer *writer, int fd, const char *path,
                         void (*on_damage)(const struct incident *, const char *)) {
    *writer = (struct archive_writer){.archive = archive_write_new(), .on_damage = on_damage};
    if (!writer->archive)
        xmalloc_failed(BUFFER_SIZE);
    /* No padding for a tape, so that a pipe gets the same bytes as a file. */
    archive_write_set_bytes_in_last_block(writer->archive, 1);
    check_output(writer, archive_write_set_format_pax_restricted(writer->archive) == ARCHIVE_OK &&
                             add_compression(writer->archive, path) == ARCHIVE_OK &&
                             archive_write_open_fd(writer->archive, fd) == ARCHIVE_OK);
}

static void add_header(struct archive_writer *writer, const struct incident *incident,
                       const char *member, mode_t mode, off_t size) {
    struct archive_entry *entry = archive_entry_new();
    if (!entry)
        xmalloc_failed(strlen(member));
    archive_entry_set_pathname(entry, member);
    archive_entry_set_mode(entry, mode);
    archive_entry_set_size(entry, size);
    archive_entry_set_uid(entry, incident->uid);
    archive_entry_set_gid(entry, getegid());
    archive_entry_set_mtime(entry, incident->summary->time_ns / NS_PER_SECOND, 0);
    check_output(writer,
                 writer->problem || archive_write_header(writer->archive, entry) == ARCHIVE_OK);
    archive_entry_free(entry);
}

/* Those that lead to `member` and are not in the archive yet. */
static void add_folders(struct archive_writer *writer, const struct incident *incident,
                        const char *member) {
    for (const char *end = member; (end = strchr(end + 1, '/'));) {
        auto_free char *folder = xstrndup(member, (size_t)(end - member));
        size_t known = writer->folders.count;
        if (string_index_add(&writer->folders, folder) == known)
            add_header(writer, incident, folder, S_IFDIR | 0700, 0);
    }
}

/* Returns 0, or a negative errno from reading. */
static int copy_file(struct archive_writer *writer, const struct incident *incident,
                     const char *name, int fd) {
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -errno;
    auto_free char *member = string_printf("%u/%s/%s", incident->uid, incident->id, name);
    add_folders(writer, incident, member);
    add_header(writer, incident, member, S_IFREG | 0600, status.st_size);
    char buffer[BUFFER_SIZE];
    for (ssize_t left = status.st_size, step; left > 0 && !writer->problem; left -= step) {
        if ((step = read(fd, buffer, min_size((size_t)left, sizeof buffer))) <= 0)
            return step < 0 ? -errno : -EIO;
        check_output(writer, archive_write_data(writer->archive, buffer, (size_t)step) == step);
    }
    return 0;
}

static void add_file(struct archive_writer *writer, const struct incident *incident,
                     const struct export_file *file) {
    int result =
        writer->problem || file->fd < 0 ? 0 : copy_file(writer, incident, file->name, file->fd);
    if (result == 0 && !file->problem)
        return;
    auto_free char *problem = concat(file->name, ": ", strerror(-result), NULL);
    writer->on_damage(incident, result ? problem : file->problem);
    writer->met_damage = true;
}

void archive_writer_add(struct archive_writer *writer, struct incident *incident) {
    __attribute__((cleanup(export_files_done))) struct export_files files;
    if (!export_files_init(&files, incident)) {
        if (!incident_is_removed(incident)) {
            writer->on_damage(incident, incident->problem);
            writer->met_damage = true;
        }
        return;
    }
    for (size_t i = 0; i < files.count; i++)
        add_file(writer, incident, &files.items[i]);
    writer->masked += files.masked;
    incident_unload(incident);
    writer->count++;
}

char *archive_writer_finish(struct archive_writer *writer) {
    check_output(writer, archive_write_close(writer->archive) == ARCHIVE_OK);
    archive_write_free(writer->archive);
    string_index_done(&writer->folders);
    return writer->problem;
}
