/*
 * Lets the workers for one job's ranks read each binary's debug data once. Each posts the places
 * that it needs. The first to get the lock looks up everyone's, and posts the answers.
 */
#pragma once

#include <jansson.h>

#include "collectord/symbols/unwind.h"

struct symbol_board {
    int file;        /* lines of "PLACE" and of "PLACE\tFRAMES"; -1: there is no board */
    int arrivals[2]; /* a pipe, which ends once all who started together have posted */
};

#define NO_SYMBOL_BOARD ((struct symbol_board){-1, {-1, -1}})

struct symbol_board symbol_board_new(void);
/* For a process that will post nothing. */
void symbol_board_leave(struct symbol_board *board);
void symbol_board_done(struct symbol_board *board);

/* Returns the answers, for symbol_board_recall(). What they lack, the caller looks up itself. */
json_t *symbol_board_exchange(struct symbol_board *board, Dwfl *dwfl,
                              const struct snapshot *snapshot, const struct backtrace *backtraces);
/* New frames, as from symbols_at(), or NULL. */
json_t *symbol_board_recall(const json_t *answers, const struct module *module, uint64_t address);
