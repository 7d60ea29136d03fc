/* Reads one stored incident. Its files may be damaged, or another user's. Secrets in its summary
 * and its trace come out masked; see redaction.h. */
#pragma once

#include "collectord/model/stacks.h"
#include "collectord/model/summary.h"
#include "collectord/model/trace.h"
#include "collectord/store/job_index.h"
#include "collectord/store/packed.h"
#include "shm/base/text.h"

struct incident {
    char *path;
    const char *id;          /* inside `path` */
    uid_t uid;               /* of the folder that holds it, whatever it claims */
    struct summary *summary; /* NULL until loaded, and if it is damaged */
    char *problem;
    struct packed *packed; /* NULL unless it is in an archive, whose name then starts `path` */
    char time[TIME_TEXT_LENGTH + 1]; /* the summary's, for sorting */
    struct job_tag tag;
};

void incident_done(struct incident *incident);
/* Gives it its whole summary, or else its problem. */
bool incident_load(struct incident *incident);
/* The same, but the summary may end after `last_key`, and lacks `end` and `files`. */
void incident_load_head(struct incident *incident, const char *last_key);
/* Whether its summary holds `text`, without parsing that. */
bool incident_mentions(const struct incident *incident, const char *text);
void incident_unload(struct incident *incident);
/* Retention may remove an incident at any time, and that is no damage. */
bool incident_is_removed(const struct incident *incident);

/* `name` is the summary's, or one that the summary lists. Returns a descriptor or a negative errno.
 */
int incident_open(const struct incident *incident, const char *name);
/* The same for the folder that holds it, with O_PATH. An archive has none. */
int incident_open_parent(const struct incident *incident);

/* Takes `fd` over, or the negative errno in its place. The text ends with NUL. On failure its data
 * is NULL, and *problem is set. */
struct text file_read(int fd, const char *name, off_t size_max, char **problem);

/* For the whole process: stacks that are read pass through `revise`, which takes them over. */
void incident_set_stack_reviser(struct stacks *(*revise)(struct stacks *stacks));

/* On failure these return NULL and set *problem, which the caller frees. */
/* As stored, with no secret masked. */
struct summary *summary_read_at(int folder, const char *path, char **problem);
struct stacks *incident_read_stacks(const struct incident *incident, char **problem);
/* Its threads[0] is the thread with that id if there is one, and else the first; it may lack the
 * others. NULL also if there is no thread. */
struct stacks *incident_read_thread(const struct incident *incident, int64_t tid, char **problem);
/* NULL without a problem if the incident has no trace. Its summary is loaded. */
struct trace *incident_read_trace(const struct incident *incident, char **problem);
