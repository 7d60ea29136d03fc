/* Knows the lines that runtimes print as they end a process. */
#pragma once

#include <stdbool.h>

bool is_dying_message(const char *line);
/* "thread 'main' panicked at FILE:LINE:COLUMN:", since Rust 1.73 with the message below. */
bool is_rust_panic(const char *line);
