/* Fills a store with copies of a real incident. */
#pragma once

#include "collectord/model/codec.h"
#include "collectord/store/reader.h"
#include "collectord/store/writer.h"

/* Takes the newest incident under `path`. The caller may change
 * the summary between copies. */
struct model {
    json_t *summary;
    struct blob stacks;
    struct blob log;
};

struct model model_read(const char *path);
void model_done(struct model *model);
/* Its id follows from `number`. */
void model_write_copy(const struct model *model, const char *store, uint32_t number);
/* A copy as that rank, with eight to a host. */
void model_write_rank(const struct model *model, const char *store, int rank, int size);

struct model_job {
    struct model culprit;
    struct model victim;
};

void model_job_done(struct model_job *job);
/* A job of its own number, a second after the last, with a rank on each host. Rank 0 is the
 * culprit. Each host has a store under `stores`. */
void model_write_job(const struct model_job *job, const char *stores, int number,
                     const char *program, const char *const *hosts, size_t host_count);
