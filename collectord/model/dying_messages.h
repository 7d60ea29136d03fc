/* Knows the lines that runtimes print as they end a process. */
#pragma once

enum dying_message {
    DYING_NONE,
    DYING_BEFORE_EXIT,
    DYING_BEFORE_ABORT,
    /* "thread 'main' panicked at FILE:LINE:COLUMN:", since Rust 1.73 with the message below. */
    DYING_PANIC,
};

enum dying_message dying_message_of(const char *line);
