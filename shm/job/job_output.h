/* Where a job's own stdout and stderr lead, as `afterlog run` and each rank tell their children. */
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include "shm/base/text.h"
#include "shm/base/util.h"

/* The pid of the rank that set it, or 0, and both files' ids: three times 16 hex digits and a dot.
 */
#define JOB_OUTPUT_VARIABLE "AFTERLOG_OUTPUT"
#define JOB_OUTPUT_FIELD_SIZE 17
#define JOB_OUTPUT_LENGTH (3 * JOB_OUTPUT_FIELD_SIZE)

/* Ends the function field of a line that went elsewhere, and so must stay out of the job's log. */
#define REDIRECTED_MARK "(redirected)"

struct file_id {
    uint64_t hash; /* of device and inode; 0 if the descriptor is closed */
    mode_t type;
};

static inline uint64_t file_hash(const struct stat *status) {
    /* The top bit keeps it from being 0. */
    return (hash_word(status->st_dev, 63) ^ status->st_ino) | UINT64_C(1) << 63;
}

static inline struct file_id file_id_of(int fd) {
    struct stat status;
    return fstat(fd, &status) < 0 ? (struct file_id){0}
                                  : (struct file_id){file_hash(&status), status.st_mode & S_IFMT};
}

/* Of this process's stdout and stderr. */
static inline void job_output_format(char out[JOB_OUTPUT_LENGTH + 1], pid_t rank) {
    const uint64_t fields[] = {(uint64_t)rank, file_id_of(1).hash, file_id_of(2).hash};
    struct text text = text_over(out, JOB_OUTPUT_LENGTH + 1);
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
        text_append_number(&text, fields[i], 16, 16);
        text_append(&text, ".");
    }
}
