/*
 * Holds the store to its limits. It works in rounds: survey the store, list the folders that have
 * changed behind the store index's back, then plan and remove. Nothing is deleted or refused on
 * older knowledge than that.
 */
#pragma once

#include <systemd/sd-event.h>

#include "collectord/retention/policy.h"

struct retention_scheduler;

typedef void eviction_handler(uid_t uid, const struct incident_info *info, enum limit limit);

/*
 * Enforces the limits once, in a loop of its own. A NULL handler logs each eviction. Returns 0, or
 * a negative errno after saying why.
 */
int retention_prune(const struct config *config, bool is_dry_run, eviction_handler *on_eviction);

/* `config` may change later. The functions below take NULL for a collector that enforces nothing.
 */
struct retention_scheduler *retention_new(sd_event *event, const struct config *config);
void retention_free(struct retention_scheduler *retention);

/* Returns a ticket for a round that begins after this call. */
uint64_t retention_ask_for_round(struct retention_scheduler *retention);
/* The same, and that round reads every incident of this user, or of all users for root. */
uint64_t retention_ask_for_reread(struct retention_scheduler *retention, uid_t uid);
uint64_t retention_last_ticket(const struct retention_scheduler *retention);
bool retention_has_planned(const struct retention_scheduler *retention, uint64_t ticket);
/* Its removals are done too, or have been waited for long enough. */
bool retention_has_finished(const struct retention_scheduler *retention, uint64_t ticket);

/* Runs after every turn of the loop. */
void retention_advance(struct retention_scheduler *retention);

/* Makes room for an incident unless it returns a limit. retention_settle() must follow. */
enum limit retention_promise(struct retention_scheduler *retention, uid_t uid,
                             const struct incident_info *info);
void retention_settle(struct retention_scheduler *retention, uid_t uid,
                      const struct incident_info *info, bool stored);

const struct store_index *retention_store_index(const struct retention_scheduler *retention);
/* How many incidents have been deleted for this limit. */
uint64_t retention_eviction_count(const struct retention_scheduler *retention, enum limit limit);
/* 0, or a negative errno while some part of the store cannot be read or pruned. */
int retention_error(const struct retention_scheduler *retention);
