/* Streams the records of an incident's log file, in memory that does not grow with it. */
#pragma once

#include <stdbool.h>

#include "collectord/model/format.h"

struct log_reader;

/* In place, for a line without its newline. False if it lacks fields. */
bool log_record_split(char *line, struct log_record *out);

/* Takes `fd` over. A negative errno in its place becomes the reader's problem. */
struct log_reader *log_reader_new(int fd);
void log_reader_free(struct log_reader *reader);

/* The record is valid until the next, and has its secrets masked; see redaction.h. */
bool log_reader_next(struct log_reader *reader, struct log_record *out);
/* In its place: as stored, without the newline, and valid until the next. NULL at the end. */
char *log_reader_next_line(struct log_reader *reader);
/* Once there is no next record: NULL, or why some are missing. */
const char *log_reader_problem(const struct log_reader *reader);
/* Frees the reader, and returns that after the file's name. The caller frees it. */
char *log_reader_close(struct log_reader *reader);
