#include "collectord/worker/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/memory.h"
#include "collectord/model/format.h"

/* A worker locks this byte to change the list, and the second byte of an entry to own it. */
#define LIST_LOCK 0

/* Followed by its files. It is written after them, so an unfinished entry ends the list. */
struct entry {
    off_t size; /* with its files */
    bool is_removed;
    struct notice notice;
};

/* Followed by its content. The summary's comes first. */
struct spooled_file {
    char name[NAME_MAX + 1];
    size_t size;
};

static bool set_lock(int fd, int command, short type, off_t offset) {
    return fcntl(fd, command, &(struct flock){.l_type = type, .l_start = offset, .l_len = 1}) == 0;
}

static bool read_entry(int fd, off_t place, struct entry *entry) {
    return pread(fd, entry, sizeof *entry, place) == sizeof *entry && entry->size > 0;
}

static int write_piece(void *out, const char *data, size_t size) {
    return fwrite(data, size, 1, out) == 1 ? 0 : -EIO;
}

static bool write_file(FILE *out, const struct draft_file *file) {
    struct spooled_file header = {.size = file->content.size};
    copy_string(header.name, sizeof header.name, file->name);
    return fwrite(&header, sizeof header, 1, out) == 1 &&
           draft_file_read(file, write_piece, out) == 0;
}

static bool write_entry(FILE *out, off_t place, const struct draft *draft,
                        const struct notice *notice) {
    struct draft_file summary = {SUMMARY_FILE, summary_to_blob(draft->summary), -1};
    bool ok = fseeko(out, place + (off_t)sizeof(struct entry), SEEK_SET) == 0 &&
              write_file(out, &summary);
    free(summary.content.data);
    for (size_t i = 0; ok && i < draft->file_count; i++)
        ok = write_file(out, &draft->files[i]);
    const struct entry entry = {.size = ftello(out) - place, .notice = *notice};
    return ok && fflush(out) == 0 &&
           pwrite(fileno(out), &entry, sizeof entry, place) == sizeof entry;
}

off_t spool_add(int fd, const struct draft *draft, const struct notice *notice) {
    /* The stream stays open, since closing any descriptor of a file ends the process's locks on it.
     */
    FILE *out = fdopen(fd, "w");
    if (!out || !set_lock(fd, F_SETLKW, F_WRLCK, LIST_LOCK))
        return -1;
    off_t place = 0;
    for (struct entry entry; read_entry(fd, place, &entry);)
        place += entry.size;
    bool ok = ftruncate(fd, place) == 0 && set_lock(fd, F_SETLK, F_WRLCK, place + 1) &&
              write_entry(out, place, draft, notice);
    if (!ok && ftruncate(fd, place) < 0)
        place = -1;
    set_lock(fd, F_SETLK, F_UNLCK, LIST_LOCK);
    return ok ? place : -1;
}

static void read_files(int fd, off_t at, off_t end, struct draft *draft) {
    struct spooled_file header;
    for (; at < end && pread(fd, &header, sizeof header, at) == sizeof header;
         at += (off_t)header.size) {
        at += (off_t)sizeof header;
        char *data = xmalloc(header.size);
        ssize_t size = pread(fd, data, header.size, at);
        struct blob content = {data, size > 0 ? (size_t)size : 0};
        if (draft->summary) {
            draft_add_buffer(draft, header.name, content);
            continue;
        }
        draft->summary = summary_from_blob(content);
        free(data);
        if (!draft->summary)
            return;
    }
}

off_t spool_take(int fd, struct draft *draft, struct notice *notice) {
    if (!set_lock(fd, F_SETLKW, F_WRLCK, LIST_LOCK))
        return -1;
    struct entry entry;
    off_t place = 0;
    bool is_found;
    while ((is_found = read_entry(fd, place, &entry)) &&
           (entry.is_removed || !set_lock(fd, F_SETLK, F_WRLCK, place + 1)))
        place += entry.size;
    set_lock(fd, F_SETLK, F_UNLCK, LIST_LOCK);
    if (!is_found)
        return -1;
    *notice = entry.notice;
    read_files(fd, place + (off_t)sizeof entry, place + entry.size, draft);
    return place;
}

void spool_remove(int fd, off_t place) {
    if (place < 0 || !set_lock(fd, F_SETLKW, F_WRLCK, LIST_LOCK))
        return;
    bool is_empty =
        pwrite(fd, &(bool){true}, 1, place + (off_t)offsetof(struct entry, is_removed)) == 1;
    struct entry entry;
    for (off_t at = 0; is_empty && read_entry(fd, at, &entry); at += entry.size)
        is_empty = entry.is_removed;
    if (is_empty && ftruncate(fd, 0) < 0)
        complain("cannot empty a spool: %s", strerror(errno));
    set_lock(fd, F_SETLK, F_UNLCK, LIST_LOCK);
}
