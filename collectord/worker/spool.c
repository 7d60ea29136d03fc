#include "collectord/worker/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/memory.h"

/* Workers lock this byte while they change the list, and the second of each entry that they have.
 */
#define LIST_LOCK 0

enum part {
    PART_SUMMARY,
    PART_STACKS,
    PART_TRACE,
    PART_LOG,
    PART_FIRST_ATTACHMENT,
    PART_COUNT = PART_FIRST_ATTACHMENT + REGION_COUNT + 1,
};

/* Followed by its parts. It is written after them, so one that was left unfinished ends the list.
 */
struct entry {
    char id[INCIDENT_ID_SIZE];
    bool is_removed;
    size_t attachment_count;
    size_t sizes[PART_COUNT];
    char names[REGION_COUNT + 1][ATTACHMENT_NAME_SIZE];
};

static bool set_lock(int fd, int command, short type, off_t offset) {
    return fcntl(fd, command, &(struct flock){.l_type = type, .l_start = offset, .l_len = 1}) == 0;
}

static bool read_entry(int fd, off_t place, struct entry *entry) {
    return pread(fd, entry, sizeof *entry, place) == sizeof *entry && *entry->id;
}

static off_t size_of(const struct entry *entry) {
    size_t size = sizeof *entry;
    for (size_t i = 0; i < PART_COUNT; i++)
        size += entry->sizes[i];
    return (off_t)size;
}

static bool write_part(FILE *out, const struct incident_files *files, enum part part) {
    const json_t *documents[] = {files->summary, files->stacks, files->trace};
    if (part < PART_LOG)
        return !documents[part] || json_dumpf(documents[part], out, JSON_COMPACT) == 0;
    struct blob blob =
        part == PART_LOG ? files->log : files->attachments[part - PART_FIRST_ATTACHMENT].content;
    return !blob.size || fwrite(blob.data, blob.size, 1, out) == 1;
}

static bool write_entry(FILE *out, off_t place, const char *id,
                        const struct incident_files *files) {
    struct entry entry = {.attachment_count = files->attachment_count};
    copy_string(entry.id, sizeof entry.id, id);
    for (size_t i = 0; i < files->attachment_count; i++)
        memcpy(entry.names[i], files->attachments[i].name, sizeof entry.names[i]);
    bool ok = fseeko(out, place + (off_t)sizeof entry, SEEK_SET) == 0;
    for (enum part part = 0; ok && part < PART_FIRST_ATTACHMENT + files->attachment_count; part++) {
        off_t start = ftello(out);
        ok = write_part(out, files, part);
        entry.sizes[part] = (size_t)(ftello(out) - start);
    }
    return ok && fflush(out) == 0 &&
           pwrite(fileno(out), &entry, sizeof entry, place) == sizeof entry;
}

off_t spool_add(int fd, const char *id, const struct incident_files *files) {
    /* It stays open, since closing any descriptor of a file ends the process's locks on it. */
    FILE *out = fdopen(fd, "w");
    if (!out || !set_lock(fd, F_SETLKW, F_WRLCK, LIST_LOCK))
        return -1;
    off_t place = 0;
    for (struct entry entry; read_entry(fd, place, &entry);)
        place += size_of(&entry);
    bool ok = ftruncate(fd, place) == 0 && set_lock(fd, F_SETLK, F_WRLCK, place + 1) &&
              write_entry(out, place, id, files);
    if (!ok && ftruncate(fd, place) < 0)
        place = -1;
    set_lock(fd, F_SETLK, F_UNLCK, LIST_LOCK);
    return ok ? place : -1;
}

static void read_files(int fd, off_t place, const struct entry *entry,
                       struct incident_files *files) {
    json_t **documents[] = {&files->summary, &files->stacks, &files->trace};
    files->attachment_count = entry->attachment_count;
    place += (off_t)sizeof *entry;
    for (enum part part = 0; part < PART_FIRST_ATTACHMENT + entry->attachment_count; part++) {
        char *data = xmalloc(entry->sizes[part]);
        ssize_t size = pread(fd, data, entry->sizes[part], place);
        struct blob blob = {data, size > 0 ? (size_t)size : 0};
        place += (off_t)entry->sizes[part];
        if (part < PART_LOG) {
            *documents[part] = json_loadb(blob.data, blob.size, 0, NULL);
            free(data);
        } else if (part == PART_LOG) {
            files->log = blob;
        } else {
            struct attachment *attachment = &files->attachments[part - PART_FIRST_ATTACHMENT];
            memcpy(attachment->name, entry->names[part - PART_FIRST_ATTACHMENT],
                   sizeof attachment->name);
            attachment->content = blob;
        }
    }
}

off_t spool_take(int fd, char id[INCIDENT_ID_SIZE], struct incident_files *files) {
    if (!set_lock(fd, F_SETLKW, F_WRLCK, LIST_LOCK))
        return -1;
    struct entry entry;
    off_t place = 0;
    bool is_found;
    while ((is_found = read_entry(fd, place, &entry)) &&
           (entry.is_removed || !set_lock(fd, F_SETLK, F_WRLCK, place + 1)))
        place += size_of(&entry);
    set_lock(fd, F_SETLK, F_UNLCK, LIST_LOCK);
    if (!is_found)
        return -1;
    memcpy(id, entry.id, sizeof entry.id);
    read_files(fd, place, &entry, files);
    return place;
}

void spool_remove(int fd, off_t place) {
    if (place < 0 || !set_lock(fd, F_SETLKW, F_WRLCK, LIST_LOCK))
        return;
    bool is_empty =
        pwrite(fd, &(bool){true}, 1, place + (off_t)offsetof(struct entry, is_removed)) == 1;
    struct entry entry;
    for (off_t at = 0; is_empty && read_entry(fd, at, &entry); at += size_of(&entry))
        is_empty = entry.is_removed;
    if (is_empty && ftruncate(fd, 0) < 0)
        complain("cannot empty a spool: %s", strerror(errno));
    set_lock(fd, F_SETLK, F_UNLCK, LIST_LOCK);
}
