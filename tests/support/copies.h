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
