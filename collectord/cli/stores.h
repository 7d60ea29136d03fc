/* Which stores a verb reads, and which incident in them it means. */
#pragma once

#include "collectord/store/catalog.h"
#include "collectord/store/log_reader.h"

struct stores {
    const char *paths[256];
    size_t count;       /* 0: the system's and the user's own */
    bool adds_defaults; /* those as well as `paths` */
};

/* These say what is wrong when they return false or NULL. */
/* `path` is a store, an archive, or a folder of either. */
bool stores_add(struct stores *stores, const char *path);
/* Finds the incidents whose id starts with `id_prefix`. The second also loads them. */
bool stores_list(const struct stores *stores, const char *id_prefix, struct catalog *catalog);
bool stores_read(const struct stores *stores, const char *id_prefix, struct catalog *catalog);
/* The one incident with such an id. It may be damaged. */
const struct incident *stores_find(const struct stores *stores, const char *id_prefix,
                                   struct catalog *catalog);
/* The incident that the verb's operands name: one id, or none for the newest. */
const struct incident *stores_pick(const struct stores *stores, char **arguments,
                                   struct catalog *catalog);

void complain_of_damage(const struct incident *incident, const char *problem);
/* Frees the reader. False, after complain_of_damage(), if records were missing. */
bool log_reader_finish(struct log_reader *reader, const struct incident *incident);
/* True once an archive was read only in part, or skipped. The user has been told. */
bool stores_met_damaged_archive(void);

/* $AFTERLOG_SOCKET, or the default. */
const char *service_socket_path(void);

/* True if the settings give each node a store, and this node sees another's. */
bool stores_are_shared(void);
