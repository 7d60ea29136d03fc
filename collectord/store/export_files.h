/* The files of an incident as they go into an archive: as stored, or a copy with secrets masked. */
#pragma once

#include "collectord/store/reader.h"

struct export_file {
    char *name; /* inside the incident's folder */
    int fd;     /* at its start; -1 if it cannot be read, or cannot be searched */
    char *problem;
};

struct export_files {
    struct export_file *items; /* the most telling first, in case the archive is ever cut short */
    size_t count;
    size_t masked; /* secrets */
};

/* False if the incident's summary cannot be loaded. export_files_done() follows either way. */
bool export_files_init(struct export_files *files, struct incident *incident);
void export_files_done(struct export_files *files);
