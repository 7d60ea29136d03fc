#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "config/file.h"
#include "config/units.h"
#include "shm/base/util.h"
#include "tests/support/check.h"

static struct config config;
static char problem[1024];
static char last_path[32];

static int read_bytes(const char *content, size_t size) {
    static int fd = -1;
    if (fd >= 0)
        close(fd);
    fd = memfd_create("ini", 0);
    assert_int_equal(write(fd, content, size), size);
    snprintf(last_path, sizeof last_path, "/proc/self/fd/%d", fd);
    config_init(&config);
    struct text error = text_over(problem, sizeof problem);
    struct key_lines lines;
    return config_file_read(&config, last_path, &lines, &error);
}

static int read_ini(const char *content) {
    return read_bytes(content, strlen(content));
}

static int read_key(const char *section, const char *key, const char *value) {
    char content[4 * PATH_MAX];
    snprintf(content, sizeof content, "[%s]\n%s = %s\n", section, key, value);
    return read_ini(content);
}

/* With a bar after each word. */
static const char *command_words(void) {
    static char joined[PATH_MAX];
    struct text text = text_over(joined, sizeof joined);
    for (const char *word = config.on_incident; *word; word += strlen(word) + 1) {
        text_append(&text, word);
        text_append(&text, "|");
    }
    return joined;
}

__attribute__((format(printf, 1, 2))) static void ignore(const char *format, ...) {
    (void)format;
}

static void assert_reads_back(void) {
    char *printed = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&printed, &size);
    struct text error = text_over(problem, sizeof problem);
    assert_int_equal(config_check(last_path, out, ignore, &error), 0);
    fclose(out);
    struct config before = config;
    if (read_ini(printed) != 0 ||
        memcmp(&before, &config, sizeof config) != 0) /* NOLINT: padding is zeroed */
        fail_msg("%s\ndoes not read back: %s", printed, problem);
    free(printed);
}

TEST(the_shipped_file_holds_every_key_with_its_default) {
    struct config defaults;
    config_init(&defaults);
    config_init(&config);
    struct text error = text_over(problem, sizeof problem);
    struct key_lines lines;
    assert_int_equal(config_file_read(&config, SOURCE_DIR "/config/afterlog.ini", &lines, &error),
                     0);
    for (size_t i = 0; i < config_key_count; i++) {
        if (!lines.of[i])
            fail_msg("afterlog.ini lacks %s", config_keys[i].name);
    }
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
        {"[colector]\n\nsocket = /a\n",
         ":1: unknown section [colector]; the nearest is [collector]"},
        {"max_age = 1d\n", ":1: 'max_age' belongs in [retention]; put that line above it"},
        {"[store] dir = /a\n", ":1: a key needs a line of its own"},
        {"[store]\ndir = /a\033[2J\n", "a control character"},
        {"[store]\nreasons = crash, kiled\n", "unknown reason 'kiled'; the nearest is 'killed'"},
        {"[store]\nreasons =\n", "expected all, none, or reasons"},
        {"[store]\nenvironment = A *_PATH\n", "'*_PATH' is no variable's name"},
        {"[store]\nenvironment = $HOME\n", "'$HOME' is no variable's name"},
        {"[store]\nenvironment = all\n", "expected names of variables"},
        {"[metrics]\nfile = /a/metrics.txt\n", "ends in .prom"},
        {"[metrics]\ninterval = 9ms\n", "from 10ms"},
        {"[retention]\nmax_age = -1\n", "for no limit, write none"},
        {"[limits]\nmax_workers_per_user = none\n", "expected a whole number"},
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

TEST(retention_limits_can_be_lifted) {
    assert_int_equal(read_ini("[retention]\nmax_age = 0\nmax_size = None\nmax_incidents = OFF\n"
                              "max_size_per_user = unlimited\nkeep_free = \"none\" # why\n"),
                     0);
    assert_int_equal(config.max_age_ms | config.max_size | config.max_incidents |
                         config.max_size_per_user | config.keep_free,
                     0);
    assert_reads_back();
}

TEST(lists_are_split_by_blanks_or_commas) {
    assert_int_equal(read_ini("[store]\nreasons = Crash,OOM\t, hang,\n"
                              "environment = NCCL_*,  http_proxy A\n"),
                     0);
    assert_int_equal(config.saved_reasons,
                     1U << REASON_CRASH | 1U << REASON_OOM | 1U << REASON_HANG);
    assert_string_equal(config.environment, "NCCL_* http_proxy A");
    assert_reads_back();
    assert_int_equal(read_ini("[store]\nreasons = none\nenvironment =\n"), 0);
    assert_int_equal(config.saved_reasons, 0);
    assert_string_equal(config.environment, "");
    assert_reads_back();
    assert_int_equal(read_ini(""), 0);
    assert_int_equal(config.saved_reasons, (1U << REASON_COUNT) - 1);

    char name[ENVIRONMENT_LIST_SIZE + 1] = "";
    memset(name, 'A', ENVIRONMENT_LIST_SIZE);
    assert_int_equal(read_key("store", "environment", name), -EINVAL);
    assert_contains(problem, "...: the list is too long");
}

TEST(only_percent_h_is_expanded) {
    char host[HOST_NAME_MAX + 1];
    char expected[3 * sizeof host];
    assert_int_equal(gethostname(host, sizeof host), 0);
    assert_int_equal(read_ini("[collector]\nsocket = /%h\n[store]\ndir = /%h/%H 100%/%h%\n"
                              "[metrics]\nfile = /m/%h.prom\n"),
                     0);
    assert_string_equal(config.socket, "/%h");
    snprintf(expected, sizeof expected, "/%s/%%H 100%%/%s%%", host, host);
    assert_string_equal(config.dir, expected);
    snprintf(expected, sizeof expected, "/m/%s.prom", host);
    assert_string_equal(config.metrics_file, expected);
    assert_reads_back();
}

TEST(a_command_is_split_into_words) {
    static const char *const cases[][2] = {
        {"/bin/tell  --to ops # who\r", "/bin/tell|--to|ops|"},
        {"\"/a b/c\" --flag", "/a b/c|--flag|"},
        {"\"/a b/c\" 'd e'", "/a b/c|d e|"},
        {"\"/bin/tell --to 'a b' #1\" ; who", "/bin/tell|--to|a b|#1|"},
        {"\"/bin/sh -c \\\"a | b\\\"\"", "/bin/sh|-c|a | b|"},
        {"/bin/sh -c 'printf \"%s\\n\" $ID >> /log # x; y' # z",
         "/bin/sh|-c|printf \"%s\\n\" $ID >> /log # x; y|"},
        {"/bin/tell \"it's \\\"$A\\\" \\d\" a#b \\; c$", "/bin/tell|it's \"$A\" \\d|a#b|;|c$|"},
        {"/no\\ such\\ ''", "/no such |"},
        {"", ""},
        {"\"\"", ""},
        {"# off", ""},
        {"None", ""},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        if (read_key("collector", "on_incident", cases[i][0]) != 0)
            fail_msg("%s", problem);
        assert_string_equal(command_words(), cases[i][1]);
        assert_reads_back();
    }
}

TEST(a_quoted_command_that_names_a_file_is_one_word) {
    char path[] = "/tmp/afterlog test-XXXXXX";
    char quoted[sizeof path + 2];
    close(mkstemp(path));
    snprintf(quoted, sizeof quoted, "'%s'", path);
    int result = read_key("collector", "on_incident", quoted);
    unlink(path);
    assert_int_equal(result, 0);
    assert_string_equal(config.on_incident, path);
    assert_int_equal(config.on_incident[sizeof path], '\0');
}

TEST(a_command_that_needs_a_shell_is_refused) {
    static const char *const cases[][2] = {
        {"/a | /b", "no shell"},        {"/a >/log", "no shell"},
        {"/a < /b", "no shell"},        {"/a && /b", "no shell"},
        {"/a; /b", "no shell"},         {"/a ; /b", "start a comment with #"},
        {"/a $ID", "no shell"},         {"/a x${ID}", "no shell"},
        {"/a `b`", "no shell"},         {"\"/a | /b\"", "no shell"},
        {"mail root", "absolute path"}, {"~/hook", "absolute path"},
        {"/a 'b", "not closed"},        {"/a '' b", "empty argument"},
        {"/a \\", "continued"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_int_equal(read_key("collector", "on_incident", cases[i][0]), -EINVAL);
        assert_contains(problem, cases[i][1]);
    }
}

TEST(whatever_is_accepted_is_printed_so_that_it_reads_back) {
    static const char *const keys[][2] = {{"collector", "on_incident"}, {"store", "dir"}};
    static const char alphabet[] = "ab/  \t'\"\\#;$%h";
    uint64_t seed = 1;
    size_t accepted = 0;
    for (size_t i = 0; i < 6000; i++) {
        char value[16] = "";
        copy_string(value, sizeof value, (const char *[]){"/", "\"/", "'/"}[i % 3]);
        for (size_t at = strlen(value), end = random_below(&seed, sizeof value); at < end; at++)
            value[at] = alphabet[random_below(&seed, strlen(alphabet))];
        if (read_key(keys[i % 2][0], keys[i % 2][1], value) == 0) {
            assert_reads_back();
            accepted++;
        }
    }
    assert_true(accepted > 1000);
    assert_int_equal(read_ini("[retention]\nmax_size = 1.3G\nmax_age = 1.5 weeks\nkeep_free = 4T\n"
                              "when_full = Refuse-New\n[limits]\nmax_unsaved_size = 0\n"),
                     0);
    assert_reads_back();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_shipped_file_holds_every_key_with_its_default),
        cmocka_unit_test(a_file_as_people_type_it_reads_like_a_clean_one),
        cmocka_unit_test(a_long_path_is_read_whole),
        cmocka_unit_test(mistakes_name_the_line_and_the_cause_and_change_nothing),
        cmocka_unit_test(sizes_and_durations_take_their_usual_spellings),
        cmocka_unit_test(retention_limits_can_be_lifted),
        cmocka_unit_test(lists_are_split_by_blanks_or_commas),
        cmocka_unit_test(only_percent_h_is_expanded),
        cmocka_unit_test(a_command_is_split_into_words),
        cmocka_unit_test(a_quoted_command_that_names_a_file_is_one_word),
        cmocka_unit_test(a_command_that_needs_a_shell_is_refused),
        cmocka_unit_test(whatever_is_accepted_is_printed_so_that_it_reads_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
