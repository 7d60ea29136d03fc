/*
 * Decides which incidents go and which may come. It touches no file.
 *
 * The user who holds most loses an incident first. Of that user's, harmless ones go before severe
 * ones, and then the oldest first. Nothing is deleted to no purpose.
 */
#pragma once

#include "collectord/retention/store_index.h"
#include "config/config.h"

/* Marks entries for eviction until the limits hold. */
void retention_plan(struct store_index *store, const struct config *config, int64_t now_ns);

/* The limit that leaves no room for a new incident, or LIMIT_NONE. A size of 0 tries the store. */
enum limit retention_obstacle(const struct store_index *store, const struct config *config,
                              const struct user_index *user, const struct incident_info *incident);

/* When the next incident will be too old, or INT64_MAX. */
int64_t retention_next_expiry_ns(const struct store_index *store, const struct config *config);
