#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "config/config.h"
#include "config/units.h"
#include "shm/util.h"
#include "tests/support/check.h"

static struct config config;
static char problem[1024];

static int read_bytes(const char *content, size_t size) {
    int fd = memfd_create("ini", 0);
    assert_int_equal(write(fd, content, size), size);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    config_init(&config);
    struct text error = text_over(problem, sizeof problem);
    int result = config_read(&config, path, &error);
    close(fd);
    return result;
}

static int read_ini(const char *content) {
    return read_bytes(content, strlen(content));
}

TEST(the_shipped_file_holds_the_defaults) {
    struct config defaults;
    config_init(&defaults);
    config_init(&config);
    struct text error = text_over(problem, sizeof problem);
    assert_int_equal(config_read(&config, SOURCE_DIR "/config/afterlog.ini", &error), 0);
    assert_memory_equal(&config, &defaults, sizeof config);
    assert_int_equal(defaults.crash_timeout_ms, DEFAULT_CRASH_TIMEOUT_MS);
}

TEST(a_file_as_people_type_it_reads_like_a_clean_one) {
    assert_int_equal(read_ini("\xef\xbb\xbf[ Collector ]\r\n  Crash_Timeout = 1.5 S  # "
                              "short\r\n\tsocket='/run/a b;c' ; quoted\r\n"
                              "; comment\r\n[STORE] # where\r\n  dir: /data/#1"),
                     0);
    assert_int_equal(config.crash_timeout_ms, 1500);
    assert_string_equal(config.socket, "/run/a b;c");
    assert_string_equal(config.dir, "/data/#1");
}

TEST(a_long_path_is_read_whole) {
    char content[2048];
    snprintf(content, sizeof content,
             "[store]\ndir = /%01500d\n[limits]\nmax_clients_per_user = 7\n", 0);
    assert_int_equal(read_ini(content), 0);
    assert_int_equal(strlen(config.dir), 1501);
    assert_int_equal(config.max_clients_per_user, 7);
}

TEST(mistakes_name_the_line_and_the_cause_and_change_nothing) {
    static const char *const cases[][2] = {
        {"[collector]\ncrash_timeout = 1s\ncrash_timout = 2s\n",
         ":3: unknown key 'crash_timout'; the nearest is 'crash_timeout'"},
        {"[collector]\ndir = /x\n", ":2: 'dir' belongs in [store]"},
        {"[collector]\ncrash_timeout = 5\n",
         ":2: crash_timeout = 5: expected a duration with its unit"},
        {"[collector]\ncrash_timeout = 5m\n", "minutes or months"},
        {"[collector]\ncrash_timeout = 2h\n", "at most 10min"},
        {"[retention]\nmax_size = 1,5G\n", "a comma is ambiguous"},
        {"[retention]\nwhen_full = maybe\n", "delete-oldest or refuse-new"},
        {"[store]\ndir = /a\ndir = /b\n", ":3: 'dir' is already set on line 2"},
        {"[store]\ndir = \"/a\n", "quotes"},
        {"[store]\ndir =\xc2\xa0/a\n", ":2: the line has a no-break space"},
        {"[store]\ndir =\n", "expected a path"},
        {"[store\ndir = /a\n", ":1: expected [section] or key = value"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_int_equal(read_ini(cases[i][0]), -EINVAL);
        assert_contains(problem, cases[i][1]);
        assert_int_equal(config.crash_timeout_ms, DEFAULT_CRASH_TIMEOUT_MS);
    }
    assert_int_equal(read_bytes("\xff\xfe[\0s\0", 6), -EINVAL);
    assert_contains(problem, "save the file as UTF-8");
}

TEST(sizes_and_durations_take_their_usual_spellings) {
    static const struct {
        const char *(*parse)(const char *, uint64_t *);
        const char *text;
        uint64_t value;
    } cases[] = {
        {parse_size, "10G", UINT64_C(10) << 30},
        {parse_size, "10 GiB", UINT64_C(10) << 30},
        {parse_size, "500mb", 500 << 20},
        {parse_size, "1.5G", 3 << 29},
        {parse_size, "0", 0},
        {parse_duration, "14d", 1209600000},
        {parse_duration, "2 weeks", 1209600000},
        {parse_duration, "90min", 5400000},
        {parse_count, "10000", 10000},
    };
    uint64_t value;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_null(cases[i].parse(cases[i].text, &value));
        assert_int_equal(value, cases[i].value);
    }
    static const char *const bad[] = {"", "-1G", "G", "10", "1e3G", "0x10G", "99999999999T"};
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_non_null(parse_size(bad[i], &value));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_shipped_file_holds_the_defaults),
        cmocka_unit_test(a_file_as_people_type_it_reads_like_a_clean_one),
        cmocka_unit_test(a_long_path_is_read_whole),
        cmocka_unit_test(mistakes_name_the_line_and_the_cause_and_change_nothing),
        cmocka_unit_test(sizes_and_durations_take_their_usual_spellings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
