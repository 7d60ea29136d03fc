/*
 * What retention asks of the store. Each errand is run by a subprocess, as the folder's user where
 * it enters one, and answers with fixed-size items.
 */
#pragma once

#include "collectord/base/subprocess.h"
#include "collectord/retention/ledger.h"
#include "collectord/store/folders.h"
#include "config/config.h"

enum errand_kind {
    ERRAND_SURVEY, /* items: struct user_folder */
    ERRAND_LIST,   /* items: struct holding. Of incidents in the ledger, it reads only the kept */
    ERRAND_REREAD, /* the same, but it reads all */
    ERRAND_REMOVE, /* some of the doomed; items: struct removal */
};

struct removal {
    struct holding holding;
    uint32_t limit;
    int32_t result;
};

struct errand {
    struct subprocess process;
    enum errand_kind kind;
    int answer_fd; /* while it runs */
};

struct errand_answer {
    int64_t error;
    uint64_t free_bytes; /* of a survey; of a removal, how many more there are after it */
    uint64_t links;      /* of a listed folder */
    uint64_t count;
};

/* `holder` is NULL for a survey. Returns 0 or a negative errno. */
int errand_start(struct errand *errand, sd_event *event, const struct config *config,
                 const struct holder *holder, gid_t gid);
/* Once it has ended. The caller frees *items. */
struct errand_answer errand_finish(struct errand *errand, void **items);
void errand_done(struct errand *errand);
