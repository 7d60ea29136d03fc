/* What the release has written still opens, whole. See tests/fixtures/README.md. */
#include <elf.h>
#include <signal.h>

#include "shm/format/names.h"
#include "shm/format/segment.h"
#include "tests/support/rig.h"

#define RELEASE "$SOURCE/tests/fixtures/0.1.0/"

static const json_t *shown(const char *store) {
    return json_array_get(json_lines(shell("afterlog show --json --dir %s", store)), 0);
}

static void assert_is_whole(const char *store) {
    const json_t *incident = shown(store);
    assert_member(incident, "reason", "crash");
    assert_member(incident, "signal", "SIGSEGV");
    assert_member(incident, "command", "build/programs/attaches crashes with-error");
    assert_member(incident, "job", "7");
    assert_number(incident, "rank", 1);
    assert_member(json_object_get(incident, "annotations"), "step", "1");
    assert_member(json_object_get(incident, "environment"), "OMP_NUM_THREADS", "4");
    assert_member(json_object_get(incident, "fault"), "code", "SEGV_MAPERR");
    assert_string_equal(
        shell("afterlog log --dir %s --level debug | sed 's/.*  //' | cut -c1-14", store),
        "0 tex 1 wide S\n1 tex 1 wide S\n2 tex 1 wide S\nx\nan error 0.500\n");
    assert_string_equal(
        shell("cat %s/*/%s/attachments/state.txt", store, member_text(incident, "id")),
        "state of the solver");
    assert_contains(shell("afterlog job --dir %s", store), "Verdict: rank 1 on ");
    assert_contains(shell("afterlog trace --csv --dir %s", store), "\nkernel,fill<int>,1,");
    assert_contains(shell("afterlog show --dir %s", store), " #1 in flight fill<int>\n");
    assert_contains(shell("afterlog log --dir %s", store), " leave call: result=1 ns=");
}

TEST(a_stored_incident_opens) {
    assert_is_whole(RELEASE "store");
    assert_member(frame_in(faulting_thread(shown(RELEASE "store")), "write_nowhere"), "file",
                  "/usr/src/afterlog/tests/programs/scenario.h");
    assert_contains(shell("afterlog list --dir " RELEASE "store"), " n1 ");
}

TEST(a_stored_job_has_its_verdict_log_page_and_archive) {
    shell("afterlog export --dir " RELEASE "job -o job.tar");
    static const char *const stores[] = {RELEASE "job", "job.tar"};
    for (size_t i = 0; i < ARRAY_SIZE(stores); i++) {
        const char *verdict = shell("afterlog job --dir %s", stores[i]);
        assert_contains(verdict, "rank 2 on n1 crashed by SIGSEGV in misbehave (solver.c:50)");
        assert_contains(verdict, "  0-1,3: MPI_Allreduce #3 < reduce (solver.c:89)");
        assert_int_equal(count_in(shell("afterlog log --job --dir %s", stores[i]), " is up\n"), 4);
        assert_contains(shell("afterlog job --html --dir %s", stores[i]), "rank 2 reads shard 7");
    }
}

TEST(a_stored_incident_can_be_deleted) {
    skip_unless(geteuid() == 0, "the incidents are root's");
    shell("cp -r " RELEASE "store . && chmod -R u+w store && "
          "afterlog list -F id --dir store | xargs afterlog rm --dir store");
    assert_string_equal(shell("find store -type f"), "");
}

/* Under the name that a client of the rig's socket would have given it. */
static const char *leave_segment(void) {
    skip_unless(MACHINE == EM_X86_64, "the segments are of x86-64");
    skip_unless(has_command("zstdcat"), "zstd is not installed");
    shell("umask 077; zstdcat " RELEASE "segment.zst >segment");
    struct segment_header header;
    auto_fclose FILE *file = fopen("segment", "re");
    assert_int_equal(fread(&header, sizeof header, 1, file), 1);
    char path[SEGMENT_PATH_SIZE];
    segment_path(path, rig.socket, header.id);
    shell("cp -p segment %s", path);
    return format("%s", path);
}

TEST(a_segment_of_the_releases_client_becomes_its_incidents) {
    leave_segment();
    start_collector();
    const json_t *list = incidents();
    assert_int_equal(json_array_size(list), 2);
    assert_member(incident_at(list, 0), "message", "an error 0.500000");
    assert_is_whole("store");
    assert_int_equal(count_segments(), 0);
}

TEST(a_newer_incident_is_refused_by_every_verb_with_both_versions) {
    shell("cp -r " RELEASE "store . && chmod -R u+w store && "
          "sed -i 's/\"format\": 1/\"format\": 2/' store/*/*/incident.json");
    static const char *const verbs[] = {"list", "show", "log", "job", "trace", "export -o job.tar"};
    for (size_t i = 0; i < ARRAY_SIZE(verbs); i++) {
        const struct process *process = run("afterlog %s --dir store", verbs[i]);
        assert_exited(process, 1);
        assert_contains(process->err.text,
                        "its format is version 2, and this afterlog reads up to 1");
    }
}

TEST(a_newer_segment_is_refused_and_left_for_a_newer_collector) {
    shell("printf '\\2' | dd of=%s bs=1 seek=%zu conv=notrunc 2>&1", leave_segment(),
          offsetof(struct segment_header, version));
    start_collector();
    await_log("uses a newer libafterlog than this collector can read; upgrade the collector");
    assert_int_equal(json_array_size(incidents()), 0);
    assert_int_equal(count_segments(), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(a_stored_incident_opens),
        RIGGED(a_stored_job_has_its_verdict_log_page_and_archive),
        RIGGED(a_stored_incident_can_be_deleted),
        RIGGED(a_segment_of_the_releases_client_becomes_its_incidents),
        RIGGED(a_newer_incident_is_refused_by_every_verb_with_both_versions),
        RIGGED(a_newer_segment_is_refused_and_left_for_a_newer_collector),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
