/* Merges any number of logs by time, in memory and descriptors that do not grow with it. */
#pragma once

#include "collectord/base/memory.h"
#include "collectord/store/log_reader.h"

/* Inputs are known by their index. Each keeps its own order, and on a tie the lower comes first. */
struct log_merge {
    size_t count;
    void *context;
    /* Returns a descriptor or a negative errno, for log_reader_new(). */
    int (*open)(void *context, size_t input);
    /* Asked once for each record, in the input's order. It may change the record. */
    bool (*admits)(void *context, size_t input, struct log_record *record);
    void (*on_damage)(void *context, size_t input, const char *problem);
    /* False ends the merge. */
    bool (*emit)(void *context, size_t input, const struct log_record *record);
};

/* Says what is wrong when it returns false, which is only for trouble with temporary files. */
bool log_merge_run(const struct log_merge *merge);
