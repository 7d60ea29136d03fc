/*
 * Holds the store to its limits. It works in rounds: survey the store, list the folders that have
 * changed behind the ledger's back, then plan and remove. Nothing is deleted or refused on older
 * knowledge than that.
 */
#pragma once

#include "collectord/retention/policy.h"

struct collector;
struct keeper;

/* The functions below take NULL for a collector that enforces nothing. */
struct keeper *keeper_new(struct collector *collector);
void keeper_free(struct keeper *keeper);

/* Returns a ticket for a round that begins after this call. */
uint64_t keeper_ask_for_round(struct keeper *keeper);
/* The same, and that round reads every incident of this user, or of all users for root. */
uint64_t keeper_ask_for_reread(struct keeper *keeper, uid_t uid);
uint64_t keeper_last_ticket(const struct keeper *keeper);
bool keeper_has_planned(const struct keeper *keeper, uint64_t ticket);
/* Its removals are done too, or have been waited for long enough. */
bool keeper_has_finished(const struct keeper *keeper, uint64_t ticket);

/* Runs after every turn of the loop. */
void keeper_advance(struct keeper *keeper);

/* Makes room for an incident unless it returns a limit. keeper_settle() must follow. */
enum limit keeper_promise(struct keeper *keeper, uid_t uid, const struct holding *holding);
void keeper_settle(struct keeper *keeper, uid_t uid, const struct holding *holding, bool stored);

const struct ledger *keeper_ledger(const struct keeper *keeper);
/* 0, or a negative errno while some part of the store cannot be read or pruned. */
int keeper_error(const struct keeper *keeper);
