#include "collectord/store/job_index.h"

#include <fcntl.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/model/format.h"
#include "collectord/store/reader.h"
#include "shm/format/names.h"

#define INDEX_SIZE_MAX ((off_t)64 << 20)
/* The entries of deleted incidents are dropped each time the index has grown by this many. */
#define ENTRIES_PER_SWEEP 1024

/* Up to a dot, which a step or PBS's server follows. */
static uint64_t hash_of_stem(const char *name) {
    return *name ? hash_bytes(name, strcspn(name, ".")) : 0;
}

static uint64_t check_of(const struct job_index_entry *entry) {
    return hash_bytes((const char *)entry, offsetof(struct job_index_entry, check));
}

static int compare_ids(const void *a, const void *b) {
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

struct job_index job_index_read(int folder) {
    auto_free char *problem = NULL;
    struct text bytes = file_read(open_regular(folder, JOB_INDEX_FILE, O_RDONLY | O_NOFOLLOW),
                                  JOB_INDEX_FILE, INDEX_SIZE_MAX, &problem);
    struct job_index index = {(struct job_index_entry *)bytes.data, 0};
    for (size_t i = 0; i < bytes.length / sizeof *index.entries; i++)
        if (index.entries[i].check == check_of(&index.entries[i]))
            index.entries[index.count++] = index.entries[i];
    if (index.count)
        qsort(index.entries, index.count, sizeof *index.entries, compare_ids);
    return index;
}

static const struct job_index_entry *find(const struct job_index *index, const char *id) {
    uint64_t number = strtoull(id, NULL, 16);
    return index->count
               ? bsearch(&number, index->entries, index->count, sizeof *index->entries, compare_ids)
               : NULL;
}

struct job_tag job_index_find(const struct job_index *index, const char *id) {
    const struct job_index_entry *entry = find(index, id);
    return entry ? entry->tag : (struct job_tag){0};
}

/* What another writer appends meanwhile is lost, and that incident is then opened. */
static void sweep(int folder) {
    struct job_index index = job_index_read(folder);
    auto_closedir DIR *listing = listing_open(folder, ".");
    unlinkat(folder, JOB_INDEX_FILE ".new", 0);
    int fd = openat(folder, JOB_INDEX_FILE ".new", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    auto_fclose FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
    for (const char *name; out && (name = listing_next(listing));) {
        const struct job_index_entry *entry =
            incident_id_is_valid(name) ? find(&index, name) : NULL;
        if (entry)
            fwrite(entry, sizeof *entry, 1, out);
    }
    if (!out || fflush(out) != 0 ||
        renameat(folder, JOB_INDEX_FILE ".new", folder, JOB_INDEX_FILE) < 0)
        unlinkat(folder, JOB_INDEX_FILE ".new", 0);
    free(index.entries);
}

void job_index_add(int folder, const char *id, const struct summary *summary) {
    const struct job_launch *launch = summary->launch;
    struct job_index_entry entry = {
        .id = strtoull(id, NULL, 16),
        .tag = {summary->time_ns, launch ? launch->key : 0, hash_of_stem(summary->job ?: ""),
                launch ? hash_of_stem(launch->allocation ?: "") : 0,
                summary->run && *summary->run ? hash_string(summary->run) : 0}};
    entry.check = check_of(&entry);
    auto_close int fd =
        openat(folder, JOB_INDEX_FILE,
               O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    off_t end = fd >= 0 && write(fd, &entry, sizeof entry) > 0 ? lseek(fd, 0, SEEK_CUR) : -1;
    /* Part of an entry, as a full disk leaves it, would shift all that follow. */
    if (end > 0 &&
        (end % (off_t)sizeof entry || end / (off_t)sizeof entry % ENTRIES_PER_SWEEP == 0))
        sweep(folder);
}

bool job_tag_has_name(const struct job_tag *tag, const char *name) {
    uint64_t stem = hash_of_stem(name);
    return stem && (tag->job == stem || tag->allocation == stem || tag->run == hash_string(name) ||
                    (starts_with(name, "0x") && tag->key == strtoull(name, NULL, 16)));
}
