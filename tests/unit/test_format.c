/* What is decoded must be what snprintf() prints. */
#include <errno.h>
#include <float.h>
#include <limits.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
#include <wchar.h>

#include "shm/base/util.h"
#include "shm/format/decode.h"
#include "shm/format/encode.h"
#include "shm/format/record.h"
#include "tests/support/check.h"

#define ROOM ((size_t)192 * 1024)

static char stored[ROOM];
static size_t stored_size;
static char decoded[ROOM];

static struct text decode_list(const char *format, va_list arguments, size_t room) {
    struct format_plan plan;
    struct encoding encoding;
    format_plan_init(&plan, format);
    encoding_init(&encoding, &plan, format, arguments, EACCES, room);
    assert_in_range(encoding.size, 0, room);
    encoding_write(&encoding, stored);
    stored_size = encoding.size;
    struct text text = text_over(decoded, sizeof decoded);
    assert_int_equal(decode_message(&text, format, stored, stored_size), 0);
    return text;
}

static const char *round_trip(size_t room, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    decode_list(format, arguments, room);
    va_end(arguments);
    return decoded;
}

static void compare(const char *format, ...) {
    static char expected[ROOM];
    va_list arguments;
    va_start(arguments, format);
    errno = EACCES;
    int length = vsnprintf(expected, sizeof expected, format, arguments);
    va_end(arguments);
    va_start(arguments, format);
    struct text text = decode_list(format, arguments, ROOM);
    va_end(arguments);
    if (length < 0 || text.length != (size_t)length || memcmp(expected, decoded, text.length) != 0)
        fail_msg("\"%s\" gave \"%.200s\", not \"%.200s\"", format, decoded, expected);
}

#define PICK(seed, array) ((array)[random_below(seed, ARRAY_SIZE(array))])

struct trial {
    char format[64];
    int stars[2];
    int star_count;
};

static void add_amount(struct trial *trial, struct text *format, uint64_t *seed) {
    size_t choice = random_below(seed, 3);
    if (choice == 1)
        text_append_number(format, 1 + random_below(seed, 40), 10, 1);
    if (choice == 2) {
        text_append(format, "*");
        trial->stars[trial->star_count++] = (int)random_below(seed, 60) - 20;
    }
}

static struct trial random_trial(uint64_t *seed, const char *length, const char *letters) {
    struct trial trial = {.star_count = 0};
    struct text format = text_over(trial.format, sizeof trial.format);
    text_append(&format, "<%");
    for (size_t count = random_below(seed, 4); count > 0; count--)
        text_append_bytes(&format, &"-+ #0'I"[random_below(seed, 7)], 1);
    add_amount(&trial, &format, seed);
    if (random_below(seed, 2)) {
        text_append(&format, ".");
        add_amount(&trial, &format, seed);
    }
    text_append(&format, length);
    text_append_bytes(&format, &letters[random_below(seed, strlen(letters))], 1);
    text_append(&format, ">");
    return trial;
}

#define TRY(seed, length, letters, value)                                 \
    do {                                                                  \
        struct trial trial = random_trial(seed, length, letters);         \
        if (trial.star_count == 0)                                        \
            compare(trial.format, value);                                 \
        else if (trial.star_count == 1)                                   \
            compare(trial.format, trial.stars[0], value);                 \
        else                                                              \
            compare(trial.format, trial.stars[0], trial.stars[1], value); \
    } while (0)

TEST(random_conversions_match_snprintf) {
    static const char *const narrow[] = {"", "h", "hh"};
    static const char *const broad[] = {"l", "ll", "j", "z", "t", "q", "L", "Z"};
    static const double reals[] = {0.0,     -0.0,         1.5,      -1234.56789, 1e-300,
                                   DBL_MAX, DBL_TRUE_MIN, INFINITY, NAN};
    static const char *const strings[] = {NULL, "", "a", "50% off",
                                          "gr\xc3\xbc\xc3\x9f dich, and some more text"};
    static const wchar_t *const wide_strings[] = {NULL, L"", L"wide",
                                                  L"\u00e9\u4e16\U0001f600 text"};
    char probe[8];
    const char *binary = "%b"; /* glibc 2.35 */
    const char *integers =
        snprintf(probe, sizeof probe, binary, 2) == 2 && probe[0] == '1' ? "diouxXbB" : "diouxX";
    uint64_t seed = 20261225;
    for (int i = 0; i < 5000; i++) {
        uint64_t bits = next_random(&seed) >> random_below(&seed, 64);
        TRY(&seed, PICK(&seed, narrow), integers, (int)bits);
        TRY(&seed, PICK(&seed, broad), integers, bits);
        TRY(&seed, i % 2 ? "" : "l", "eEfFgGaA", PICK(&seed, reals));
        TRY(&seed, "L", "eEfFgGaA", PICK(&seed, reals) / 3.0L);
        TRY(&seed, "", "s", PICK(&seed, strings));
        TRY(&seed, i % 2 ? "l" : "", i % 2 ? "s" : "S", PICK(&seed, wide_strings));
        TRY(&seed, "", "c", (int)(bits % 256));
        TRY(&seed, i % 2 ? "l" : "", i % 2 ? "c" : "C", (wint_t)(1 + bits % 0xd000));
        TRY(&seed, "", "p", (void *)(uintptr_t)bits);
        TRY(&seed, "", "m%", 0);
    }
}

TEST(plain_reals_round_as_snprintf_does) {
    uint64_t seed = 1;
    for (int i = 0; i < 50000; i++) {
        /* Few bits make exact ties. */
        double value = ldexp((double)(next_random(&seed) >> random_below(&seed, 64)),
                             -(int)random_below(&seed, i % 2 ? 8 : 140));
        compare("%.*f %f", (int)random_below(&seed, 21), i % 3 ? value : -value, value);
    }
}

TEST(numbered_arguments_match_snprintf) {
    compare("%2$s %1$d %2$.2s %3$*1$.*4$f %%", 9, "text", 2.5, 3);
}

TEST(thirty_two_arguments_fit) {
#define EIGHT "%d %s %f %ld %d %s %Lf %p "
#define VALUES 1, "two", 3.0, 4L, 5, "six", 7.0L, (void *)8
    compare(EIGHT EIGHT EIGHT EIGHT, VALUES, VALUES, VALUES, VALUES);
    assert_contains(round_trip(ROOM, EIGHT EIGHT EIGHT EIGHT "%d"),
                    "[format refused: more than 32 arguments]");
}

TEST(a_precision_bounds_what_is_read) {
    size_t page = (size_t)getpagesize();
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(pages + page, page, PROT_NONE), 0);
    char *last = memset(pages + page - 3, 'a', 3);
    assert_string_equal(round_trip(ROOM, "%.3s %.*s", last, 2, last), "aaa aa");
    munmap(pages, 2 * page);
}

TEST(long_strings_are_cut_with_a_mark) {
    static char text[STRING_LIMIT + 2];
    memset(text, 'x', STRING_LIMIT);
    compare("%s %s", text, text);
    text[STRING_LIMIT] = 'y';
    assert_string_equal(round_trip(ROOM, "%s!", text) + STRING_LIMIT - 1, "x" CUT_MARK "!");
    assert_contains(round_trip(1000, "%s %s %d", text, text, 7), "x" CUT_MARK " 7");
}

TEST(bad_formats_are_refused_without_reading_an_argument) {
    static const char *const formats[] = {"%s%n",    "%hhn", "50%",       "%y",
                                          "%1$s %s", "%2$s", "%1$s %1$d", "%99999999999$s"};
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        assert_contains(round_trip(ROOM, formats[i], 1, 1), "[format refused: ");
        assert_contains(decoded, formats[i]);
        assert_int_equal(stored_size, 0);
    }
}

TEST(arguments_that_do_not_fit_the_format_are_damage) {
    round_trip(ROOM, "%d %s", 1, "text");
    struct text text = text_over(decoded, sizeof decoded);
    assert_int_equal(decode_message(&text, "%d %s", stored, stored_size - 1), -EBADMSG);
    assert_int_equal(decode_message(&text, "%d %s", stored, stored_size + 8), -EBADMSG);
}

TEST(a_huge_width_only_fills_the_message) {
    assert_int_equal(strlen(round_trip(ROOM, "%*d", INT_MIN, 1)), ROOM - 1);
}

int main(void) {
    setlocale(LC_CTYPE, "C.UTF-8");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_conversions_match_snprintf),
        cmocka_unit_test(plain_reals_round_as_snprintf_does),
        cmocka_unit_test(numbered_arguments_match_snprintf),
        cmocka_unit_test(thirty_two_arguments_fit),
        cmocka_unit_test(a_precision_bounds_what_is_read),
        cmocka_unit_test(long_strings_are_cut_with_a_mark),
        cmocka_unit_test(bad_formats_are_refused_without_reading_an_argument),
        cmocka_unit_test(arguments_that_do_not_fit_the_format_are_damage),
        cmocka_unit_test(a_huge_width_only_fills_the_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
