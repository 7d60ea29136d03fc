/* Decides which incidents go and which may come. It touches no file. docs/retention.md has the
 * rules. */
#pragma once

#include "collectord/store/ledger.h"
#include "config/config.h"

/* Dooms entries until every limit holds. False if it paused, to be called again. */
bool retention_plan(struct ledger *ledger, const struct config *config, int64_t now_ns);

/* The limit that leaves no room for a new incident, or LIMIT_NONE. */
enum limit retention_obstacle(const struct ledger *ledger, const struct config *config,
                              const struct holder *holder, uint64_t size);

/* When the next incident will be too old, or INT64_MAX. */
int64_t retention_next_expiry_ns(const struct ledger *ledger, const struct config *config);

/* Keep the ledger's free space and the holder's growth up to date. The second drops the entry. */
void retention_note_stored(struct ledger *ledger, struct holder *holder, struct entry *entry);
void retention_note_removed(struct ledger *ledger, struct holder *holder, struct entry *entry);
