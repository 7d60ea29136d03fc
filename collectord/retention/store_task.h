/*
 * What retention asks of the store. Each store task is run by a subprocess, as the folder's user
 * where it enters one, and answers with fixed-size items.
 */
#pragma once

#include "collectord/base/subprocess.h"
#include "collectord/retention/store_index.h"
#include "collectord/store/folders.h"
#include "config/config.h"

enum store_task_kind {
    STORE_TASK_SURVEY, /* items: struct user_folder */
    STORE_TASK_LIST,   /* items: struct incident_info. Of known incidents, it reads only the kept */
    STORE_TASK_REREAD, /* the same, but it reads all */
    STORE_TASK_REMOVE, /* some of those marked for eviction; items: struct removal */
};

struct removal {
    struct incident_info info;
    uint32_t limit;
    int32_t result;
};

struct store_task {
    struct subprocess process;
    enum store_task_kind kind;
    int answer_fd; /* while it runs */
};

struct store_task_answer {
    int64_t error;
    uint64_t free_bytes; /* of a survey; of a removal, how many more there are after it */
    uint64_t links;      /* of a listed folder */
    uint64_t count;
};

/* `user` is NULL for a survey. Returns 0 or a negative errno. */
int store_task_start(struct store_task *task, sd_event *event, const struct config *config,
                     const struct user_index *user, gid_t gid);
/* Once it has ended. The caller frees *items. */
struct store_task_answer store_task_finish(struct store_task *task, void **items);
void store_task_done(struct store_task *task);
