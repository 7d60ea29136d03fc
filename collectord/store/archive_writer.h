/* Writes incidents as a tar archive that is laid out as a store. */
#pragma once

#include "collectord/base/string_index.h"
#include "collectord/store/reader.h"

struct archive_writer {
    struct archive *archive;
    struct string_index folders; /* that are in it */
    size_t count;                /* of incidents */
    size_t masked;               /* secrets */
    void (*on_damage)(const struct incident *incident, const char *problem);
    bool met_damage;
    char *problem; /* with the output, which is then of no use */
};

/* `path` is NULL for standard output. An ending such as .tar.gz chooses a compression. */
void archive_writer_init(struct archive_writer *writer, int fd, const char *path,
                         void (*on_damage)(const struct incident *, const char *));
/* Calls `on_damage` for each file that cannot be read, and goes on without it. */
void archive_writer_add(struct archive_writer *writer, struct incident *incident);
/* Ends the archive. Returns NULL or the problem, which the caller frees. */
char *archive_writer_finish(struct archive_writer *writer);
