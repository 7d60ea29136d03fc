/* An incident that is not stored yet: its summary, and the named files that the summary lists. */
#pragma once

#include "collectord/model/stacks.h"
#include "collectord/model/summary.h"
#include "collectord/model/trace.h"

struct blob {
    char *data;
    size_t size;
};

struct draft_file {
    char *name;          /* NAME or FOLDER/NAME */
    struct blob content; /* with a descriptor, only its size */
    int fd;              /* -1, or a regular file whose first content.size bytes these are */
};

/* It starts as zeros and a summary, and owns all that it is given. */
struct draft {
    struct summary *summary;
    struct draft_file *files; /* all but the summary's */
    size_t file_count;
};

void draft_done(struct draft *draft);

/*
 * These take the content over, and list the name in the summary unless it is there. They return
 * false, and drop the content, if the name is taken or not valid, or if there are too many files.
 */
bool draft_add_buffer(struct draft *draft, const char *name, struct blob content);
bool draft_add_descriptor(struct draft *draft, const char *name, int fd);
/* NULL if there is none. */
const struct draft_file *draft_find(const struct draft *draft, const char *name);

/* Passes the content to `take` piece by piece, until that returns a negative errno. Returns 0, that
 * errno, or one from reading. */
int draft_file_read(const struct draft_file *file,
                    int (*take)(void *context, const char *data, size_t size), void *context);

/* The bytes of incident.json, stacks.json and trace.json. The caller frees them. */
struct blob summary_to_blob(const struct summary *summary);
struct blob stacks_to_blob(const struct stacks *stacks);
struct blob trace_to_blob(const struct trace *trace);
/* NULL if it is damaged. */
struct summary *summary_from_blob(struct blob blob);
struct stacks *stacks_from_blob(struct blob blob);
