/* What earlier releases have written still opens, whole. See tests/fixtures/README.md. */
#include <elf.h>
#include <signal.h>

#include "shm/format/names.h"
#include "shm/format/segment.h"
#include "tests/support/rig.h"

#define FIXTURES "$SOURCE/tests/fixtures/"

static const char *const releases[] = {"format-1", "format-1-traced"};

static const json_t *shown(const char *store) {
    return json_array_get(json_lines(shell("afterlog show --json --dir %s", store)), 0);
}

static void assert_is_whole(const char *store, const char *release) {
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
    if (!strstr(release, "traced"))
        return;
    assert_contains(shell("afterlog trace --csv --dir %s", store), "\nkernel,fill<int>,1,");
    assert_contains(shell("afterlog show --dir %s", store), " #1 in flight fill<int>\n");
    assert_contains(shell("afterlog log --dir %s", store), " leave call: result=1 ns=");
}

TEST(a_stored_incident_opens) {
    for (size_t i = 0; i < ARRAY_SIZE(releases); i++) {
        const char *store = format(FIXTURES "%s/store", releases[i]);
        assert_is_whole(store, releases[i]);
        assert_member(frame_in(faulting_thread(shown(store)), "write_nowhere"), "file",
                      "/usr/src/afterlog/tests/programs/scenario.h");
        assert_contains(shell("afterlog list --dir %s", store), " n1 ");
    }
}

/* Under the name that a client of the rig's socket would have given it. */
static const char *leave_segment(const char *release) {
    skip_unless(MACHINE == EM_X86_64, "the segments are of x86-64");
    skip_unless(has_command("zstdcat"), "zstd is not installed");
    shell("umask 077; zstdcat " FIXTURES "%s/segment.zst >segment", release);
    struct segment_header header;
    auto_fclose FILE *file = fopen("segment", "re");
    assert_int_equal(fread(&header, sizeof header, 1, file), 1);
    char path[SEGMENT_PATH_SIZE];
    segment_path(path, rig.socket, header.id);
    shell("cp -p segment %s", path);
    return format("%s", path);
}

TEST(a_segment_of_an_earlier_client_becomes_its_incidents) {
    for (size_t i = 0; i < ARRAY_SIZE(releases); i++) {
        shell("rm -rf store");
        leave_segment(releases[i]);
        start_collector();
        const json_t *list = incidents();
        assert_int_equal(json_array_size(list), 2);
        assert_member(incident_at(list, 0), "message", "an error 0.500000");
        assert_is_whole("store", releases[i]);
        assert_int_equal(count_segments(), 0);
        end_with(rig.collector, SIGTERM);
    }
}

TEST(a_newer_incident_is_refused_by_every_verb_with_both_versions) {
    shell("cp -r " FIXTURES "format-1-traced/store . && chmod -R u+w store && "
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
    shell("printf '\\2' | dd of=%s bs=1 seek=%zu conv=notrunc 2>&1", leave_segment(releases[0]),
          offsetof(struct segment_header, version));
    start_collector();
    await_log("uses a newer libafterlog than this collector can read; upgrade the collector");
    assert_int_equal(json_array_size(incidents()), 0);
    assert_int_equal(count_segments(), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(a_stored_incident_opens),
        RIGGED(a_segment_of_an_earlier_client_becomes_its_incidents),
        RIGGED(a_newer_incident_is_refused_by_every_verb_with_both_versions),
        RIGGED(a_newer_segment_is_refused_and_left_for_a_newer_collector),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
