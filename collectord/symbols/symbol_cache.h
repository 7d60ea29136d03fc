/*
 * Lets the workers for one job's ranks read each binary's debug data once. Each posts the places
 * that it needs. The first to get the lock looks up everyone's, and posts the answers.
 */
#pragma once

#include "collectord/base/string_index.h"
#include "collectord/symbols/frame_list.h"
#include "collectord/symbols/unwind.h"

struct symbol_cache {
    int file;        /* -1: there is no symbol cache */
    int arrivals[2]; /* a pipe, which ends once all who started together have posted */
};

#define NO_SYMBOL_CACHE ((struct symbol_cache){-1, {-1, -1}})

struct symbol_cache symbol_cache_new(void);
/* For a process that will post nothing. */
void symbol_cache_leave(struct symbol_cache *cache);
void symbol_cache_done(struct symbol_cache *cache);

/* What has been posted. It starts as zeros, and lasts as long as the symbolizer's process. */
struct posted_symbols {
    struct string_index index;
    struct posted_place *places; /* by their numbers in the index */
    size_t count;
    off_t bytes_read;
};

/* Fills in `posted`. What that then lacks, the caller looks up itself. */
void symbol_cache_exchange(struct symbol_cache *cache, Dwfl *dwfl, const struct snapshot *snapshot,
                           const struct backtrace *backtraces, struct posted_symbols *posted);
/* As from symbols_at(), or empty. `posted` may be NULL. */
struct frame_list posted_symbols_at(const struct posted_symbols *posted,
                                    const struct module *module, uint64_t address);
