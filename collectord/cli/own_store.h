/* The user's own stores: one in their home, and temporary ones for when that cannot be written. */
#pragma once

#include "config/config.h"

/* The store in the home, or NULL if the user has none. The caller frees it. */
char *own_store_path(void);

/* Calls `visit` for each such store that exists, the one in the home first. */
void own_stores_visit(void (*visit)(const char *store, void *context), void *context);

/* The settings of a collector that the command runs, without a store. */
void own_config_init(struct config *config);
/* Makes `store` if need be, and sets config->dir. Returns 0 or a negative errno. */
int own_config_set_store(struct config *config, const char *store);
/*
 * Makes the user's own stores take what config->dir cannot, or with no config->dir, the first of
 * them take its place. False if there is then no store.
 */
bool own_config_add_own_stores(struct config *config);
