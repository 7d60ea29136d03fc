/*
 * A source adds one kind of evidence to an incident. It is one file in sources/, which defines
 * NAME_source, and one row of the table in source.c.
 */
#pragma once

#include "collectord/worker/capture.h"
#include "collectord/worker/live.h"
#include "shm/read/history.h"

/* The incident that is being made, and what sources may know of it. */
struct capture {
    const struct capture_request *request;
    const struct work *work;
    const struct segment_reader *reader;
    const struct evidence *evidence; /* NULL unless it is of the moment of the incident */
    struct draft *draft;             /* takes files, by buffer or descriptor */
    struct summary *summary;         /* the draft's */
    struct snapshot snapshot;

    /* For copy. */
    struct live_process *process; /* NULL if it is gone or has moved on */
    bool is_stopped;              /* false if it is gone, or if ptrace was refused */

    /* For finish. */
    struct clock_scale scale;
    uint64_t from_ticks; /* the span of time that the incident covers */
    uint64_t until_ticks;
    const struct stack_thread *first_thread;    /* only AFTER_STACKS; may be NULL */
    const struct failed_call *last_failed_call; /* of a GPU's runtime; likewise */

    /* The rest is source.c's. */
    void **states;
    struct history_record *records;
    size_t record_count;
};

enum finish_time {
    BEFORE_LOG,   /* the source may add records */
    AFTER_STACKS, /* the first thread and the incident's time are known */
};

/* Every function is optional. `state` is the source's own state_size bytes, zero at first. */
struct source {
    size_t state_size;
    /* The process stands still, so this only copies. The rings and the threads have been copied. */
    void (*copy)(struct capture *capture, void *state);
    /* The process is released. Not called if the incident is abandoned. */
    void (*finish)(struct capture *capture, void *state);
    enum finish_time when;
    /* May change a record of the rings on its way into the log. */
    void (*rewrite)(struct capture *capture, void *state, struct history_record *record);
    void (*done)(void *state);
    /* When the process last recorded anything of this kind, or 0. For the hang watch. */
    uint64_t (*newest_ticks)(const struct segment_reader *reader);
};

/* For a finish BEFORE_LOG. The record's strings must last until the source is done. */
void capture_add_record(struct capture *capture, struct history_record record);

/* False for an error marker or an exit, at which the process does not wait to be copied. */
bool capture_expects_process(const struct capture *capture);

/* Each of these calls every source, in the table's order. */
void sources_init(struct capture *capture);
void sources_copy(struct capture *capture);
void sources_finish(struct capture *capture, enum finish_time when);
void sources_rewrite(void *capture, struct history_record *record);
void sources_done(struct capture *capture);
uint64_t sources_newest_ticks(const struct segment_reader *reader);
