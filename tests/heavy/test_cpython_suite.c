/* CPython's own tests have the same outcomes with and without `afterlog run`. */
#include "tests/support/rig.h"

#define PYTHON "/usr/bin/python3"
#define RUN "afterlog run -q --dir store --"
#define REPEATS_MAX 2
/* Each is below the rig's deadline. test_signal sleeps for about a minute. */
#define WAIT_SECONDS 50
#define WAITS_MAX 8

static const char *const modules[] = {"test_signal",   "test_subprocess",      "test_faulthandler",
                                      "test_sys",      "test_cmd_line_script", "test_traceback",
                                      "test_threading"};

/* These count a process's descriptors, of which the client has two. */
static const char *const counting_descriptors[] = {"test_close_fds_when_max_fd_is_lowered",
                                                   "test_pass_fds_redirected"};

/* The folder gets `outcomes`, `log` and at last `ended`. */
static void start_tests(const char *folder, const char *wrapper, const char *names) {
    shell("rm -rf %s; mkdir %s", folder, folder);
    start("sh -c 'cd %s; %s " PYTHON " -B $SOURCE/tests/programs/runtimes/cpython_outcomes.py "
          "outcomes %s </dev/null >log 2>&1; touch ended'",
          folder, wrapper, names);
}

static void start_both(const char *name, const char *tests) {
    start_tests(format("%s.alone", name), "", tests);
    start_tests(format("%s.run", name), RUN, tests);
}

/* The names of the tests whose outcomes differ, each with a blank after it. */
static const char *await_differences(const char *name) {
    const char *wait = format("timeout %d sh -c 'until test -e %s.alone/ended -a -e %s.run/ended; "
                              "do sleep 0.2; done'",
                              WAIT_SECONDS, name, name);
    for (int i = 0; i < WAITS_MAX && run("%s", wait)->status != 0; i++)
        continue;
    shell("test -s %s.alone/outcomes -a -s %s.run/outcomes || { tail %s.*/log; false; }", name,
          name, name);
    const char *excluded = "";
    for (size_t i = 0; i < ARRAY_SIZE(counting_descriptors); i++)
        excluded = format("%s -e %s", excluded, counting_descriptors[i]);
    return shell(
        "sort %s.*/outcomes | uniq -u | cut -d ' ' -f 1 | uniq | grep -vw %s | tr '\\n' ' '", name,
        excluded);
}

TEST(the_outcomes_are_the_same_but_for_counts_of_descriptors) {
    skip_unless(run(PYTHON " -B -c 'import test.test_signal'")->status == 0,
                "CPython's test suite is not installed");
    for (size_t i = 0; i < ARRAY_SIZE(modules); i++)
        start_both(modules[i], format("test.%s", modules[i]));
    const char *differing = "";
    for (size_t i = 0; i < ARRAY_SIZE(modules); i++)
        differing = format("%s%s", differing, await_differences(modules[i]));
    print_message("result: %s",
                  shell("echo $(cat *.run/outcomes | grep -c passed) of CPython\\'s tests passed"));
    /* Some depend on timing, and all have run at once. */
    for (int repeat = 0; *differing && repeat < REPEATS_MAX; repeat++) {
        start_both("again", differing);
        differing = await_differences("again");
    }
    if (*differing)
        fail_msg("other outcomes: %s\n%.5000s", differing, shell("cat again.run/log"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(the_outcomes_are_the_same_but_for_counts_of_descriptors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
