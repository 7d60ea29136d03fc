/* Names of segments, incidents and signals. Everything here is async-signal-safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "shm/base/text.h"

#define SEGMENT_DIRECTORY "/dev/shm"
#define SEGMENT_NAME_PREFIX "afterlog-"
#define SEGMENT_PATH_SIZE 48
#define INCIDENT_ID_SIZE 17
#define ADAPTER_PREFIX "libafterlog-"
#define PRELOAD_NAME ADAPTER_PREFIX "preload.so"

uint64_t random_id(void);

/* "afterlog-HASH-": the start of the name of every segment meant for this socket. */
void text_append_segment_prefix(struct text *text, const char *socket_path);
void segment_path(char out[SEGMENT_PATH_SIZE], const char *socket_path, uint64_t segment_id);
bool segment_name_is_valid(const char *name);

void incident_id(char out[INCIDENT_ID_SIZE], uint64_t segment_id, uint32_t sequence);
bool incident_id_is_valid(const char *name);

/* "SIGSEGV", or "SIG42" for one that has no name. */
void text_append_signal(struct text *text, int signal);
/* Takes "SIGSEGV" and "segv". Returns the number or -EINVAL. */
int signal_parse(const char *name, size_t length);
/* True for signals that report a fault of the program, rather than ask it to end. */
bool signal_is_crash(int signal);

/* What a shell, or a handler that follows its custom, exits with when it is asked to end. */
bool exit_code_is_termination(int code);

/* Safe as a file name. `name` may be NULL. */
bool attachment_name_is_valid(const char *name);
