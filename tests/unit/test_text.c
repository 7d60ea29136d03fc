#include <stdio.h>
#include <time.h>

#include "collectord/base/memory.h"
#include "collectord/model/codec.h"
#include "shm/base/clock.h"
#include "shm/base/text.h"
#include "tests/support/check.h"

static const char *escaped(const char *bytes) {
    static char buffer[256];
    struct text text = text_over(buffer, sizeof buffer);
    text_append_escaped(&text, bytes, strlen(bytes));
    return buffer;
}

TEST(only_what_is_unsafe_is_escaped) {
    assert_string_equal(escaped("plain \xc3\xa9 \xf0\x9f\x98\x80 C:\\dir"),
                        "plain \xc3\xa9 \xf0\x9f\x98\x80 C:\\dir");
    assert_string_equal(escaped("\033[2J\t\n\x7f"), "\\x1b[2J\\x09\\x0a\\x7f");
    assert_string_equal(escaped("\xc2\x9b"), "\\xc2\\x9b");
    assert_string_equal(escaped("\xc0\xaf \xed\xa0\x80 \xe4\xb8"),
                        "\\xc0\\xaf \\xed\\xa0\\x80 \\xe4\\xb8");
    assert_string_equal(escaped("\\x41"), "\\x5cx41");
    assert_string_equal(escaped("\\xAB \\xaB \\XAB"), "\\x5cxAB \\x5cxaB \\XAB");
}

TEST(capitals_that_the_first_release_left_unescaped_are_no_escape) {
    auto_free char *restored = unescape("\\xAB \\x4F \\x5cxab \\xab");
    assert_string_equal(restored, "\\xAB \\x4F \\xab \xab");
}

TEST(any_bytes_become_valid_json_and_come_back) {
    static const char alphabet[] = "\\\\xx4aB\n\xc3\xa9\xae\x80\xe2\xf0\x9f\xff";
    uint64_t seed = 1;
    for (int i = 0; i < 20000; i++) {
        char bytes[12] = "";
        for (size_t at = 0; at < sizeof bytes - 1; at++)
            bytes[at] = (char)(i % 2 ? alphabet[random_below(&seed, sizeof alphabet - 1)]
                                     : 1 + (int)random_below(&seed, 255));
        json_auto_t *json = json_text(bytes);
        assert_true(json_is_string(json));
        auto_free char *restored = unescape(json_string_value(json));
        assert_string_equal(restored, bytes);
    }
}

TEST(times_match_the_c_library) {
    uint64_t seed = 2;
    for (time_t day = 0; day < 100000; day++) {
        time_t seconds = day * 86400 + (time_t)random_below(&seed, 86400);
        char expected[64];
        char buffer[64];
        struct tm fields;
        strftime(expected, sizeof expected, "%Y-%m-%dT%H:%M:%S.000000042Z",
                 gmtime_r(&seconds, &fields));
        struct text text = text_over(buffer, sizeof buffer);
        text_append_time(&text, seconds * NS_PER_SECOND + 42);
        assert_string_equal(buffer, expected);
    }
}

TEST(a_cut_is_marked_between_characters) {
    char buffer[12];
    struct text text = text_over(buffer, sizeof buffer);
    text_append(&text, "ab\xc3\xa9 and much more");
    text_mark_cut(&text);
    assert_string_equal(buffer, "ab[...cut]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_is_unsafe_is_escaped),
        cmocka_unit_test(capitals_that_the_first_release_left_unescaped_are_no_escape),
        cmocka_unit_test(any_bytes_become_valid_json_and_come_back),
        cmocka_unit_test(times_match_the_c_library),
        cmocka_unit_test(a_cut_is_marked_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
