/*
 * Which job each incident in a user's folder is of, so that a reader opens no other job's. It is
 * only a cache: an incident that it lacks is opened.
 */
#pragma once

#include "collectord/model/summary.h"

/* Hashes, so that the names of a deleted incident do not linger. 0 stands for none. */
struct job_tag {
    int64_t time_ns; /* 0: the incident is not in the index */
    uint64_t key;
    uint64_t job;
    uint64_t allocation;
    uint64_t run;
};

struct job_index_entry {
    uint64_t id;
    struct job_tag tag;
    uint64_t check; /* since appending is not atomic on NFS */
};

struct job_index {
    struct job_index_entry *entries; /* by id; the caller frees them */
    size_t count;
};

void job_index_add(int folder, const char *id, const struct summary *summary);
struct job_index job_index_read(int folder);
struct job_tag job_index_find(const struct job_index *index, const char *id);

/* Whether `name` may be its job, its allocation, either with a step, its run, or its key in hex. */
bool job_tag_has_name(const struct job_tag *tag, const char *name);
