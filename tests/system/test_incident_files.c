/* The keys and files of a later release, through the store and the verbs. */
#include <fcntl.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/model/format.h"
#include "collectord/store/folders.h"
#include "collectord/store/incident_info.h"
#include "collectord/store/writer.h"
#include "tests/support/rig.h"

#define ID "0123456789abcdef"
#define FOLDER "store/*/" ID
#define SECRET "password=hunter2hunter2"

static struct blob blob_of(const char *text) {
    return (struct blob){xstrdup(text), strlen(text)};
}

/* With a key named "later" at several depths. */
static struct draft later_draft(void) {
    struct blob text =
        blob_of("{\"later\":[1],\"format\":1,\"time\":\"2026-01-02T03:04:05.000000006Z\","
                "\"reason\":\"hang\","
                "\"job\":\"7\",\"rank\":0,\"launch\":{\"key\":\"0x7\",\"size\":1,\"later\":2},"
                "\"has_trace\":true,"
                "\"mpi\":{\"communicators\":[{\"later\":{\"note\":\"" SECRET "\"}}]},"
                "\"attachments\":[{\"name\":\"a\",\"size\":23,\"later\":4}],\"files\":[]}");
    struct draft draft = {.summary = summary_from_blob(text)};
    free(text.data);
    shell("zstd -q </dev/null >log; echo '" SECRET "' >note");
    assert_true(draft_add_buffer(&draft, ATTACHMENTS_FOLDER "/a", blob_of(SECRET)));
    assert_true(draft_add_buffer(
        &draft, STACKS_FILE, blob_of("{\"threads\":[{\"later\":5,\"frames\":[{\"later\":6}]}]}")));
    assert_true(draft_add_buffer(&draft, TRACE_FILE,
                                 blob_of("{\"devices\":[{\"name\":\"" SECRET "\",\"later\":7}]}")));
    assert_true(draft_add_descriptor(&draft, LOG_FILE, open("log", O_RDONLY)));
    assert_true(draft_add_descriptor(&draft, "note.txt", open("note", O_RDONLY)));
    return draft;
}

/* Retention's estimate must be what it later finds. */
static void store_draft(struct draft *draft) {
    auto_close int folder = store_open_own_folder("store");
    assert_int_equal(store_write_draft(folder, ID, draft), 0);
    struct incident_info found;
    assert_true(incident_info_read(folder, ID, &found));
    assert_int_equal(found.size, incident_info_of_draft(ID, draft).size);
    assert_false(found.kept);
    draft_done(draft);
}

static void set_exit_code(struct summary *summary, const void *code) {
    summary->exit_code = optional_if(true, *(const int *)code);
}

TEST(unknown_keys_survive_an_amendment_an_export_and_show) {
    skip_unless(has_command("zstd") && has_command("jq"), "needs zstd and jq");
    struct draft draft = later_draft();
    store_draft(&draft);
    auto_close int folder = store_open_own_folder("store");
    assert_int_equal(store_amend_summary(folder, ID, set_exit_code, &(int){9}), 0);
    assert_contains(shell("cat " FOLDER "/incident.json"), SECRET);
    assert_lacks(shell("afterlog export -D store -o job.tar; cat job.tar"), "hunter2");
    static const char *const dirs[] = {"store", "job.tar"};
    for (size_t i = 0; i < ARRAY_SIZE(dirs); i++)
        assert_string_equal(shell("afterlog show --json -D %s " ID
                                  " | jq -c '[.exit_code, (.. | .later? // empty)]'",
                                  dirs[i]),
                            "[9,[1],2,{\"note\":\"password=[redacted]\"},4,5,6,7]\n");
}

TEST(a_listed_file_is_stored_exported_and_removed_whatever_its_name) {
    skip_unless(has_command("zstd"), "needs zstd");
    struct draft draft = later_draft();
    shell("seq 400000 >large");
    assert_true(draft_add_descriptor(&draft, "large.bin", open("large", O_RDONLY)));
    for (int i = 0; i < 40; i++)
        assert_true(draft_add_buffer(&draft, format("folder%d/%d", i % 2, i), blob_of("x")));
    store_draft(&draft);
    shell("cmp large " FOLDER "/large.bin; afterlog export --no-redact -D store -o job.tar; "
          "afterlog export --no-redact -D job.tar | cmp - job.tar; "
          "mkdir copy; tar xf job.tar -C copy; diff -r -x '.*' store copy");
    assert_string_equal(shell("afterlog rm -D store " ID " >&2; find store -type f ! -name .jobs"),
                        "");
}

TEST(a_file_that_is_not_listed_keeps_the_incident_and_stays_at_home) {
    skip_unless(has_command("zstd"), "needs zstd");
    struct draft draft = later_draft();
    store_draft(&draft);
    static const char *const names[] = {"mine", "attachments/mine"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        shell("cd " FOLDER "; rm -f mine; touch %s", names[i]);
        assert_exited(run("afterlog rm -D store " ID), 1);
        assert_lacks(shell("afterlog export -D store | tar tf -"), "mine");
    }
    /* It is over the limit of what a command unpacks. */
    shell("cd " FOLDER "; truncate -s 17G mine; cd ..; tar cSf ../../all.tar --sort=name " ID);
    assert_string_equal(shell("afterlog list -F id -D all.tar"), ID "\n");
}

TEST(no_name_leads_out_of_the_folder) {
    skip_unless(has_command("zstd"), "needs zstd");
    struct draft draft = later_draft();
    static const char *const refused[] = {"../a",     "/a",         "a/b/c",
                                          "",         KEEP_FILE,    SUMMARY_FILE,
                                          "note.txt", "note.txt/a", ATTACHMENTS_FOLDER};
    for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
        assert_false(draft_add_buffer(&draft, refused[i], blob_of("x")));
    assert_false(draft_add_descriptor(&draft, "folder", open(".", O_RDONLY)));
    store_draft(&draft);
    shell("cd " FOLDER
          "; echo private >../outside; sed -i 's,\"note.txt\",&\\, \"../outside\",' incident.json");
    assert_lacks(shell("afterlog export -D store | tar xOf -"), "private");
    shell("afterlog rm -D store " ID "; test -f store/*/outside");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(unknown_keys_survive_an_amendment_an_export_and_show),
        RIGGED(a_listed_file_is_stored_exported_and_removed_whatever_its_name),
        RIGGED(a_file_that_is_not_listed_keeps_the_incident_and_stays_at_home),
        RIGGED(no_name_leads_out_of_the_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
