/*
 * Lets the workers for one job's ranks read each binary's debug data once. Each posts the places
 * that it needs. The first to get the lock looks up everyone's, and posts the answers.
 */
#pragma once

#include <jansson.h>

#include "collectord/symbols/unwind.h"

struct symbol_cache {
    int file;        /* lines of "PLACE" and of "PLACE\tFRAMES"; -1: there is no symbol cache */
    int arrivals[2]; /* a pipe, which ends once all who started together have posted */
};

#define NO_SYMBOL_CACHE ((struct symbol_cache){-1, {-1, -1}})

struct symbol_cache symbol_cache_new(void);
/* For a process that will post nothing. */
void symbol_cache_leave(struct symbol_cache *cache);
void symbol_cache_done(struct symbol_cache *cache);

/* Returns the answers, for symbol_board_recall(). What they lack, the caller looks up itself. */
json_t *symbol_cache_exchange(struct symbol_cache *cache, Dwfl *dwfl,
                              const struct snapshot *snapshot, const struct backtrace *backtraces);
/* New frames, as from symbols_at(), or NULL. */
json_t *symbol_cache_recall(const json_t *answers, const struct module *module, uint64_t address);
