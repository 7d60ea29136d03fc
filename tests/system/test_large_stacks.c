/* Whatever the collector writes of many deep threads, every verb reads. */
#include <signal.h>

#include "collectord/model/format.h"
#include "tests/support/ranks.h"

#define DEPTH 311

static void crash_with(int threads, const char *kind) {
    shell("gcc -g -O0 -pthread $SOURCE/tests/programs/deep_threads.c -o deep_threads");
    const struct process *process = run("%s afterlog run --dir store -- ./deep_threads %d %s",
                                        as_rank("7", 0, 1, 0), threads, kind);
    assert_died_of(process, SIGSEGV);
    assert_contains(process->err.text, "Crashed by SIGSEGV");
    assert_lacks(process->err.text, "cannot read");
}

static long stored_size(void) {
    return strtol(shell("cat store/*/*/" STACKS_FILE " | wc -c"), NULL, 10);
}

/* The thread's number, as the calls in its stack spell it. */
static unsigned path_of(const json_t *thread) {
    unsigned path = 0;
    size_t depth = 0;
    size_t index;
    const json_t *frame;
    json_array_foreach (json_object_get(thread, "frames"), index, frame) {
        bool is_right = starts_with(member_text(frame, "function"), "right_of");
        if (is_right || starts_with(member_text(frame, "function"), "left_of")) {
            path = path << 1 | is_right;
            depth++;
        }
    }
    assert_int_equal(depth, DEPTH);
    return path >> 1;
}

TEST(hundreds_of_equal_stacks_take_the_room_of_few_and_open_everywhere) {
    crash_with(380, "equal");
    assert_in_range(stored_size(), 1, 256 << 10);
    shell("afterlog export -D store -o job.tar");
    assert_contains(shell("afterlog show -D job.tar"), "left_of_a_template");
    shell("afterlog job -D job.tar; afterlog job -D job.tar --html >page.html");
    shell("afterlog log -D job.tar --thread deep_threads");
}

TEST(stacks_that_all_differ_share_their_frames_and_each_comes_back_whole) {
    const unsigned count = 16;
    crash_with((int)count, "different");
    assert_in_range(stored_size(), 1, 256 << 10);
    const json_t *threads = json_object_get(
        keep_json(json_loads(shell("afterlog show -D store --json"), 0, NULL)), "threads");
    assert_int_equal(json_array_size(threads), count + 1);
    unsigned seen = 0;
    for (size_t i = 1; i <= count; i++) {
        assert_null(json_object_get(json_array_get(threads, i), "stack"));
        seen |= 1U << path_of(json_array_get(threads, i));
    }
    assert_int_equal(seen, (1U << count) - 1);
}

TEST(an_ordinary_incident_spells_out_every_threads_frames) {
    crash_with(3, "equal");
    const json_t *file = keep_json(json_loads(shell("cat store/*/*/" STACKS_FILE), 0, NULL));
    assert_int_equal(json_object_size(file), 1);
    for (size_t i = 1; i <= 3; i++)
        assert_int_equal(path_of(json_array_get(json_object_get(file, "threads"), i)), 0);
}

/* As version 0.1.0 wrote it. */
TEST(a_file_of_over_256_mib_opens_in_little_memory) {
    skip_unless(!IS_SANITIZED, "the sanitizer needs more address space");
    const char *folder = make_incident((struct made_incident){"store", 0, 1, .log = ""});
    const char *frame = format("{\"function\":\"f%0*d\",\"module\":\"m\"}", 8000, 0);
    FILE *file = fopen(format("%s/" STACKS_FILE, folder), "we");
    fputs("{\"threads\":[", file);
    for (int tid = 1; tid <= 340; tid++) {
        fprintf(file, "%s{\"tid\":%d,\"frames\":[", tid > 1 ? "," : "", tid);
        for (int i = 0; i < 100; i++)
            fprintf(file, "%s%s", i ? "," : "", frame);
        fputs("]}", file);
    }
    fputs("]}\n", file);
    assert_int_equal(fclose(file), 0);
    assert_contains(shell("ulimit -v 200000; afterlog show -D store"), "2 and 338 more");
}

TEST(damage_to_the_tables_is_named) {
    static const char *const cases[][2] = {
        {"{\"threads\":[{\"stack\":1}],\"stacks\":[[0]],\"frames\":[{}]}", "outside its table"},
        {"{\"threads\":[{\"stack\":0}],\"stacks\":[[-1]],\"frames\":[{}]}", "outside its table"},
        {"{\"threads\":[{\"stack\":0}]}", "outside its table"},
        {"{\"threads\":[{\"frames\":[]}", "cut short"},
        {"{\"threads\":[{}],\"stacks\":[[", "end of file"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        make_incident((struct made_incident){"store", 0, 1, .log = "", .stacks = cases[i][0]});
        const struct process *process = run("afterlog show -D store");
        assert_exited(process, 1);
        assert_contains(process->err.text, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(hundreds_of_equal_stacks_take_the_room_of_few_and_open_everywhere),
        RIGGED(stacks_that_all_differ_share_their_frames_and_each_comes_back_whole),
        RIGGED(an_ordinary_incident_spells_out_every_threads_frames),
        RIGGED(a_file_of_over_256_mib_opens_in_little_memory),
        RIGGED(damage_to_the_tables_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
