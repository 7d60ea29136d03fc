/* The matcher of --error-on agrees with libc's regexec(). */
#include <regex.h>

#include "libclient/adapters/preload/matcher.h"
#include "shm/base/text.h"
#include "shm/base/util.h"
#include "tests/support/check.h"

static bool matches(const char *source, const char *text) {
    struct matcher *matcher = matcher_new(source);
    assert_non_null(matcher);
    bool result = matcher_search(matcher, text, strlen(text));
    matcher_free(matcher);
    return result;
}

static void compose(char *out, size_t size, const char *const *parts, size_t count,
                    uint64_t *seed) {
    struct text text = text_over(out, size);
    for (size_t left = random_below(seed, 8); left > 0; left--)
        text_append(&text, parts[random_below(seed, count)]);
}

TEST(random_expressions_match_as_in_libc) {
    static const char *const syntax[] = {
        "a",   "b",    "a",    "b",    " ",    ".",    "(",           "(",        ")",     ")",
        "|",   "*",    "+",    "?",    "{2}",  "{0}",  "{1,}",        "{,2}",     "{1,3}", "^",
        "$",   "[ab]", "[^a]", "[]a]", "[^]]", "[a-]", "\\w",         "\\S",      "\\.",   "\\(",
        "\\<", "\\>",  "\\b",  "}",    "]",    "\351", "[[:digit:]]", "[[.].]b]", "(a|)",  "(ab)"};
    static const char *const letters[] = {"a", "b", "a", "b", " ", "7", ".", "]", ")", "\351"};
    uint64_t seed = 1;
    for (int round = 0; round < 30000; round++) {
        char source[128];
        compose(source, sizeof source, syntax, ARRAY_SIZE(syntax), &seed);
        regex_t compiled;
        bool is_valid = regcomp(&compiled, source, REG_EXTENDED | REG_NOSUB) == 0;
        struct matcher *matcher = matcher_new(source);
        assert_int_equal(matcher != NULL, is_valid);
        for (int i = 0; is_valid && i < 30; i++) {
            char text[16];
            compose(text, sizeof text, letters, ARRAY_SIZE(letters), &seed);
            bool expected = regexec(&compiled, text, 0, NULL, 0) == 0;
            if (matcher_search(matcher, text, strlen(text)) != expected)
                fail_msg("/%s/ %s \"%s\"", source, expected ? "matches" : "does not match", text);
        }
        matcher_free(matcher);
        if (is_valid)
            regfree(&compiled);
    }
}

TEST(long_programs_loop_back_over_many_steps) {
    char text[403] = "<";
    memset(text + 1, 'a', 400);
    text[401] = '>';
    assert_true(matches("<(a{100})+>", text));
    assert_false(matches("<(a{150})+>", text));
    assert_true(matches("^(x|<)[a-z]{1,500}\\B.>\\'", text));
}

TEST(what_it_cannot_match_is_refused) {
    assert_null(matcher_new("(a)\\1"));
    assert_null(matcher_new("(a{100}){100}|b"));
    assert_null(matcher_new("("));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_expressions_match_as_in_libc),
        cmocka_unit_test(long_programs_loop_back_over_many_steps),
        cmocka_unit_test(what_it_cannot_match_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
