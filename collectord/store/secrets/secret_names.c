#include "collectord/store/secrets/secret_names.h"

#include <string.h>
#include <strings.h>

#include "collectord/store/secrets/secret_text.h"
#include "shm/base/util.h"

#define QUALIFIER_LENGTH_MAX 16
#define NUMBER_DIGITS_MAX 12
#define ISSUERS                                                                                   \
    "api access auth oauth secret private bearer refresh session security client app bot hf hub " \
    "huggingface wandb openai anthropic github gh gitlab slack aws ngc comet neptune mlflow"
/* As in --no-password, which takes no value. */
#define SWITCHES "no ask use has with require"

/* A name counts by its last word, and by the word before that. The first row that fits decides. */
static const struct name_rule {
    const char *ending;
    const char *qualifiers; /* NULL: any */
    enum secrecy secrecy;
} name_rules[] = {
    {"password", SWITCHES, SECRET_IF_RANDOM},
    {"password", NULL, SECRET_ALWAYS},
    {"passwd", "etc", SECRET_NEVER},
    {"passwd", NULL, SECRET_ALWAYS},
    {"passphrase", NULL, SECRET_ALWAYS},
    {"pwd", NULL, SECRET_ALWAYS},
    {"pass", "db ssh smtp ftp admin user mysql redis", SECRET_ALWAYS},
    {"secret", SWITCHES, SECRET_IF_RANDOM},
    {"secret", NULL, SECRET_ALWAYS},
    {"authorization", NULL, SECRET_ALWAYS},
    {"token", ISSUERS, SECRET_ALWAYS},
    {"token",
     "bos eos pad unk sep cls mask eod eot start end stop first last next prev per max min num new "
     "special image video audio placeholder blank predicted generated unexpected " SWITCHES,
     SECRET_IF_RANDOM},
    {"token", NULL, SECRET_IF_NO_WORD},
    {"key", ISSUERS " account license encryption signing subscription", SECRET_ALWAYS},
    {"key", "cache hash sort public pub host object launch primary partition graph", SECRET_NEVER},
    {"key", NULL, SECRET_IF_RANDOM},
    {"keys", ISSUERS, SECRET_ALWAYS},
    {"key_base", "secret", SECRET_ALWAYS},
    {"jwt", NULL, SECRET_IF_NO_WORD},
    {"signature", "amz goog access", SECRET_ALWAYS},
    {"signature", NULL, SECRET_IF_RANDOM},
    {"sig", NULL, SECRET_IF_RANDOM},
    {"credential", NULL, SECRET_IF_NO_WORD},
    {"credentials", NULL, SECRET_IF_NO_WORD},
    {"bearer", NULL, SECRET_IF_NO_WORD},
    {"cookie", NULL, SECRET_IF_NO_WORD},
    {"auth", NULL, SECRET_IF_RANDOM},
    {"login", NULL, SECRET_IF_RANDOM},
};

/* By its last three letters, nearly every word of a log is ruled out without a look at the table.
 */
static uint32_t endings[32][32];

__attribute__((constructor)) static void index_endings(void) {
    for (size_t i = 0; i < ARRAY_SIZE(name_rules); i++) {
        const char *end = strchr(name_rules[i].ending, '\0');
        endings[end[-3] & 31][end[-2] & 31] |= 1U << (end[-1] & 31);
    }
}

/* "api" of api_key, apikey, myApiKey and "API key". */
static bool is_qualified(const char *text, const char *ending, const char *qualifiers) {
    const char *end = ending - (ending > text && is_one_of(ending[-1], "_-. /"));
    for (const char *start = end - 1; start >= text && end - start <= QUALIFIER_LENGTH_MAX;
         start--) {
        if (!is_letter(*start))
            return false;
        bool starts_word = start == text || !is_letter(start[-1]) ||
                           (is_upper(*start) && !is_upper(start[-1])) ||
                           (start - text >= 2 && starts_with(start - 2, "-D")) ||
                           (start - text >= 4 && control_length(start - 4) == 4);
        if (starts_word && list_has(qualifiers, start, (size_t)(end - start)))
            return true;
    }
    return false;
}

enum secrecy secret_name_secrecy(const char *text, const char *end) {
    /* API_KEY_2 */
    if (end - text > 2 && is_digit(end[-1]))
        end -= 1 + (end[-2] == '_');
    if (end - text < 3 || !(endings[end[-3] & 31][end[-2] & 31] >> (end[-1] & 31) & 1))
        return SECRET_NEVER;
    for (const struct name_rule *rule = name_rules; rule < name_rules + ARRAY_SIZE(name_rules);
         rule++) {
        size_t length = strlen(rule->ending);
        if (length <= (size_t)(end - text) && (*(end - length) | 0x20) == *rule->ending &&
            strncasecmp(end - length, rule->ending, length) == 0 &&
            (!rule->qualifiers || is_qualified(text, end - length, rule->qualifiers)))
            return rule->secrecy;
    }
    return SECRET_NEVER;
}

static size_t count_of(struct secret value, const char *set) {
    size_t count = 0;
    for (const char *at = value.start; at < value.end; at++)
        count += is_one_of(*at, set);
    return count;
}

static bool is_placeholder(struct secret value) {
    const char *start = value.start;
    size_t length = (size_t)(value.end - start);
    if (list_has("none null nil true false yes no on off undefined unset empty required missing "
                 "invalid expired ok str string %s",
                 start, length))
        return true;
    if (*start == '$')
        return is_one_of(start[1], "{(") || count_of(value, UPPER_CASE DIGITS "_") == length - 1;
    return count_of(value, "*.") == length ||
           (is_one_of(*start, "<[{(") && is_one_of(value.end[-1], ">]})"));
}

/* A key in base64 may start with a slash too. */
static bool is_path(struct secret value) {
    size_t length = (size_t)(value.end - value.start);
    return starts_with(value.start, "./") || starts_with(value.start, "../") ||
           starts_with(value.start, "~/") ||
           (*value.start == '/' &&
            !(run_length(value.start, "+/=", length) == length &&
              4 * count_of(value, UPPER_CASE) > length && looks_random(value.start, value.end)));
}

/* 0x1f, 12.5ms, 1.5e-05 */
static bool is_number(const char *value) {
    size_t digits = run_length(value, "", NUMBER_DIGITS_MAX);
    return starts_with(value, "0x") ||
           (digits && value[digits] == '.' && strspn(value, DIGITS) == digits);
}

bool secret_value_counts(enum secrecy secrecy, struct secret value) {
    size_t length = (size_t)(value.end - value.start);
    if (secrecy == SECRET_NEVER || !length || is_placeholder(value) || is_path(value))
        return false;
    if (secrecy == SECRET_ALWAYS || looks_random(value.start, value.end))
        return true;
    size_t digits = 0;
    size_t letters = 0;
    for (const char *at = value.start; at < value.end; at++) {
        digits += is_digit(*at);
        letters += is_letter(*at);
    }
    bool is_mixed = digits && letters && !is_number(value.start);
    /* Too little may be left of it to judge by. */
    if (is_cut_at(value.end))
        return secrecy == SECRET_IF_NO_WORD || (is_mixed && digits + letters == length);
    return secrecy == SECRET_IF_NO_WORD && is_alphanumeric(*value.start) &&
           (is_mixed  ? length >= 6
            : !digits ? length >= 8
                      : digits == length && length >= 10);
}

bool secret_is_pair(const char *name, const char *value) {
    return secret_value_counts(secret_name_secrecy(name, strchr(name, '\0')),
                               (struct secret){value, strchr(value, '\0')});
}
