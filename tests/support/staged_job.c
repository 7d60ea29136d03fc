#include "tests/support/staged_job.h"

#include "collectord/model/format.h"
#include "tests/support/copies.h"
#include "tests/support/ranks.h"

static const char *folders[STAGED_SIZE];

void stage_job(const char *name, const char *failing) {
    start_collector();
    /* Through a variable, since it may hold anything that a shell would act on. */
    setenv("STAGED_NAME", name, 1);
    const char *job = "\"$STAGED_NAME\"";
    for (int rank = 0; rank < STAGED_SIZE - 1; rank++)
        if (rank != STAGED_SUSPECT)
            await_waiting(start("%s deaths waits", as_rank(job, 0, STAGED_SIZE, rank)));
    run("%s %s", as_rank(job, 0, STAGED_SIZE, STAGED_SUSPECT), failing);
    const json_t *list = incidents();
    assert_int_equal(json_array_size(list), STAGED_SIZE - 1);
    for (size_t i = 0; i < json_array_size(list); i++)
        folders[member_integer(json_array_get(list, i), "rank")] =
            format("store/%u/%s", geteuid(), member_text(json_array_get(list, i), "id"));
}

const char *staged_folder(int rank) {
    return folders[rank];
}

void staged_set(int rank, const char *key, json_t *value) {
    const char *path = format("%s/" SUMMARY_FILE, folders[rank]);
    json_t *summary = keep_json(json_load_file(path, 0, NULL));
    assert_int_equal(json_object_set_new(summary, key, value), 0);
    assert_int_equal(json_dump_file(summary, path, SUMMARY_JSON_FLAGS), 0);
}

void staged_replace_log(int rank, const char *lines) {
    write_log(folders[rank], lines);
}

void staged_grow(int size) {
    __attribute__((cleanup(model_done))) struct model model = model_read(folders[0]);
    for (int rank = STAGED_SIZE; rank < size; rank++)
        model_write_rank(&model, "store", rank, size);
}
