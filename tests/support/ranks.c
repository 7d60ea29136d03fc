#include "tests/support/ranks.h"

#include <signal.h>

#include "collectord/model/format.h"
#include "collectord/store/log_writer.h"
#include "shm/base/clock.h"

#define START_NS (1700000000 * NS_PER_SECOND)

const char *as_rank(const char *job, int step, int size, int rank) {
    return format("SLURM_JOB_ID=%s SLURM_STEP_ID=%d SLURM_NTASKS=%d SLURM_PROCID=%d", job, step,
                  size, rank);
}

void fail_job(const char *job, int step, int size) {
    struct process *peers[16];
    assert_in_range(size, 1, ARRAY_SIZE(peers));
    for (int rank = 0; rank < size - 1; rank++)
        peers[rank] = await_waiting(start("%s deaths waits", as_rank(job, step, size, rank)));
    assert_died_of(run("%s deaths segv", as_rank(job, step, size, size - 1)), SIGSEGV);
    assert_int_equal(settle(), 0);
    for (int rank = 0; rank < size - 1; rank++)
        finish(peers[rank]);
    assert_int_equal(settle(), 0);
}

const char *log_line(int64_t after_ns, const char *level, int tid, const char *message) {
    json_auto_t *time = json_time(START_NS + after_ns);
    return format("%s\t%s\t%d\t\tmain\tsolver.c\t12\t%s\n", json_string_value(time), level, tid,
                  message);
}

static FILE *create(const char *folder, const char *name) {
    FILE *file = fopen(format("%s/%s", folder, name), "we");
    assert_non_null(file);
    return file;
}

void write_log(const char *folder, const char *lines) {
    auto_fclose FILE *file = create(folder, LOG_FILE);
    struct log_writer writer = log_writer_on(file);
    log_writer_add(&writer, lines, strlen(lines));
    assert_true(log_writer_finish(&writer));
}

const char *make_incident(struct made_incident incident) {
    const char *folder =
        format("%s/%u/%08x%08x", incident.store, geteuid(), incident.rank, incident.serial);
    assert_int_equal(make_directories(folder, 0700), 0);
    json_auto_t *summary = json_pack(
        "{s:i, s:o, s:s, s:i, s:s, s:s, s:i, s:o, s:{s:i}}", "format", INCIDENT_FORMAT, "time",
        json_time(START_NS + (100 + incident.serial) * NS_PER_SECOND), "reason", "request", "pid",
        1000 + incident.rank, "host", incident.host ? incident.host : "node", "job", "7", "rank",
        incident.rank, "started", json_time(START_NS), "launch", "size", incident.size);
    auto_fclose FILE *summary_file = create(folder, SUMMARY_FILE);
    assert_int_equal(json_dumpf(summary, summary_file, SUMMARY_JSON_FLAGS), 0);
    auto_fclose FILE *stacks_file = create(folder, STACKS_FILE);
    fputs(incident.stacks ? incident.stacks : "{\"threads\":[]}", stacks_file);
    write_log(folder, incident.log);
    return folder;
}
