/* Finds out through /proc who reads a pipe. Async-signal-safe, but it may change errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * True if the process that gave us this stdout reads it itself, as with a shell's $(...), and not a
 * later command of a pipeline. `pipe` is its file_hash().
 */
bool pipe_is_captured(uint64_t pipe);
