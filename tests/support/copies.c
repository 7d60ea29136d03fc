#include "tests/support/copies.h"

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/model/codec.h"
#include "collectord/model/format.h"
#include "collectord/store/catalog.h"
#include "collectord/store/folders.h"
#include "shm/base/clock.h"
#include "shm/format/names.h"
#include "tests/support/check.h"

#define RANKS_PER_HOST 8

static struct blob read_whole(const struct incident *incident, const char *name) {
    auto_close int fd = incident_open(incident, name);
    struct stat status = {0};
    assert_int_equal(fstat(fd, &status), 0);
    struct blob blob = {xmalloc((size_t)status.st_size), (size_t)status.st_size};
    assert_int_equal(read(fd, blob.data, blob.size), blob.size);
    return blob;
}

struct model model_read(const char *path) {
    __attribute__((cleanup(catalog_done))) struct catalog catalog = {0};
    catalog_add(&catalog, path);
    catalog_load(&catalog);
    assert_true(catalog.count > 0);
    const struct incident *newest = &catalog.incidents[catalog.count - 1];
    json_t *summary = summary_encode(newest->summary);
    /* A copy has no other files. */
    json_object_set_new(summary, "files", json_pack("[ss]", STACKS_FILE, LOG_FILE));
    return (struct model){summary, read_whole(newest, STACKS_FILE), read_whole(newest, LOG_FILE)};
}

void model_done(struct model *model) {
    json_decref(model->summary);
    free(model->stacks.data);
    free(model->log.data);
}

static void write_file(const char *folder, const char *name, struct blob content) {
    auto_free char *path = concat(folder, "/", name, NULL);
    auto_fclose FILE *file = fopen(path, "we");
    assert_true(file && fwrite(content.data, 1, content.size, file) == content.size);
}

void model_write_copy(const struct model *model, const char *store, uint32_t number) {
    char id[INCIDENT_ID_SIZE];
    incident_id(id, 0, number);
    json_object_set_new(model->summary, "id", json_string(id));
    auto_free char *folder = string_printf("%s/%u/%s", store, geteuid(), id);
    auto_free char *object = json_dumps(model->summary, SUMMARY_JSON_FLAGS);
    auto_free char *text = concat(object, "\n", NULL);
    assert_int_equal(make_directories(folder, 0700), 0);
    write_file(folder, SUMMARY_FILE, (struct blob){text, strlen(text)});
    write_file(folder, STACKS_FILE, model->stacks);
    write_file(folder, LOG_FILE, model->log);
}

void model_write_rank(const struct model *model, const char *store, int rank, int size) {
    json_object_set_new(json_object_get(model->summary, "launch"), "size", json_integer(size));
    json_object_set_new(model->summary, "rank", json_integer(rank));
    json_object_set_new(model->summary, "host", json_sprintf("node%d", rank / RANKS_PER_HOST));
    model_write_copy(model, store, (uint32_t)rank);
}

void model_job_done(struct model_job *job) {
    model_done(&job->culprit);
    model_done(&job->victim);
    *job = (struct model_job){0};
}

void model_write_job(const struct model_job *job, const char *stores, int number,
                     const char *program, const char *const *hosts, size_t host_count) {
    static int64_t time_ns;
    time_ns = (time_ns ? time_ns : clock_ns(CLOCK_REALTIME)) + NS_PER_SECOND;
    for (size_t rank = 0; rank < host_count; rank++) {
        const struct model *model = rank ? &job->victim : &job->culprit;
        json_object_update_new(json_object_get(model->summary, "launch"),
                               json_pack("{so so si}", "key", json_sprintf("0x%x", number),
                                         "allocation", json_sprintf("%d", number), "size",
                                         (int)host_count));
        json_object_update_new(model->summary,
                               json_pack("{so si ss ss so so}", "job", json_sprintf("%d", number),
                                         "rank", (int)rank, "host", hosts[rank], "executable",
                                         program, "started", json_time(time_ns - NS_PER_MS), "time",
                                         json_time(time_ns)));
        auto_free char *store = concat(stores, "/", hosts[rank], NULL);
        uint32_t serial = (uint32_t)number << 10 | (uint32_t)rank;
        model_write_copy(model, store, serial);
        auto_free char *path = store_user_folder(store, geteuid());
        auto_close int folder = open(path, FOLDER_FLAGS);
        auto_free char *problem = NULL;
        auto_summary struct summary *summary = summary_decode(model->summary, false, &problem);
        job_index_add(folder, summary->id, summary);
    }
}
