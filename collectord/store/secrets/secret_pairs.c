#include "collectord/store/secrets/secret_pairs.h"

#include <string.h>
#include <strings.h>

#include "collectord/store/secrets/secret_names.h"
#include "collectord/store/secrets/secret_text.h"
#include "shm/base/util.h"

/* A value is judged by this much, so that rejecting many that overlap still takes linear time. */
#define JUDGED_LENGTH 128
#define PADDING_MAX 64
#define SHELL_INNER_QUOTE "'\\''"

/* Options that are secret only after a certain word. */
static const struct short_option {
    const char *program;
    const char *options;
    bool has_user; /* USER:PASSWORD */
} short_options[] = {
    {"curl", "-u --user --proxy-user", true},
    {"sshpass", "-p", false},
    {"login", "-p", false},
};

struct pair {
    char separator; /* '=', ':', or ' ' */
    const char *value;
    const char *quote; /* that opens the value, and so also closes it; or NULL */
    size_t quote_length;
    const char *enders;      /* what ends a value that has no quote */
    const char *soft_enders; /* and what does so only before another pair, or at the end */
};

/* Of a quote, which may itself be escaped for JSON or a shell. */
static size_t quote_length(const char *at) {
    if (starts_with(at, SHELL_INNER_QUOTE))
        return strlen(SHELL_INNER_QUOTE);
    size_t backslashes = 0;
    while (backslashes < 3 && at[backslashes] == '\\')
        backslashes++;
    return is_one_of(at[backslashes], "'\"") ? backslashes + 1 : 0;
}

static const char *skip_blanks(const char *at) {
    for (size_t i = 0; i < PADDING_MAX; i++) {
        size_t step = *at == ' ' || *at == '\t' ? 1 : starts_with(at, "\\x09") ? 4 : 0;
        if (!step)
            break;
        at += step;
    }
    return at;
}

/* Reads what lies between a name and its value. False if no value follows. */
static bool parse_pair(const char *name_end, bool is_option, struct pair *pair) {
    const char *closed = name_end + quote_length(name_end);
    closed += closed > name_end && *closed == ']'; /* environ["NAME"] = ... */
    const char *at = skip_blanks(closed);
    *pair = (struct pair){.separator = *at, .enders = " '\"", .soft_enders = ",;&"};
    if (*at == '=' || *at == ':') {
        if (at[1] == *at)
            return false;
        at += 1 + starts_with(at, "=>");
        /* In "password= user=me" it is empty. */
        at = pair->separator == '=' && at == closed + 1 ? at : skip_blanks(at);
    } else if (at > closed && starts_with(at, "....")) {
        /* Megatron and DeepSpeed print their arguments with a row of dots. */
        at = skip_blanks(at + strspn(at, "."));
        pair->separator = ':';
    } else if (strncasecmp(at, "%3D", 3) == 0) {
        *pair = (struct pair){'=', .enders = " '\"&", .soft_enders = ""};
        at += 3;
    } else {
        /* ['--token', 'X'] */
        at = is_option && closed > name_end && *at == ',' ? skip_blanks(at + 1) : at;
        pair->separator = ' ';
        if (at == closed)
            return false;
    }
    at += is_one_of(*at, "bru") && quote_length(at + 1); /* Python's b'...' */
    pair->quote_length = quote_length(at);
    pair->quote = pair->quote_length ? at : NULL;
    pair->value = at + pair->quote_length;
    /* In getpass('Password: ', stream) the quote closes a text. */
    if (pair->quote && starts_with(pair->value, ", "))
        return false;
    return pair->separator != ' ' || *pair->value != '-';
}

static const char *quoted_end(const struct pair *pair, size_t limit) {
    const char *at = pair->value;
    while ((size_t)(at - pair->value) < limit && !is_line_end(at) && !is_cut_at(at)) {
        if (pair->quote_length == 1 && starts_with(at, SHELL_INNER_QUOTE))
            at += strlen(SHELL_INNER_QUOTE);
        else if (strncmp(at, pair->quote, pair->quote_length) == 0)
            break;
        else
            at += 1 + (*at == '\\' && at[1]);
    }
    return at;
}

static bool starts_pair(const char *at) {
    size_t length = run_length(at, "_-.", JUDGED_LENGTH);
    return length && at[length] == '=' && at[length + 1] != '=';
}

static const char *bare_end(const struct pair *pair, size_t limit) {
    const char *at = pair->value;
    for (; (size_t)(at - pair->value) < limit && *at && !control_length(at) && !is_cut_at(at);
         at++) {
        if (!is_one_of(' ', pair->enders) && starts_with(at, SHELL_INNER_QUOTE))
            at += strlen(SHELL_INNER_QUOTE) - 1;
        else if (is_one_of(*at, pair->enders) || (*at == '\\' && quote_length(at)) ||
                 (is_one_of(*at, pair->soft_enders) &&
                  (starts_pair(at + 1) || quote_length(at + 1))))
            break;
    }
    /* Punctuation, and the brackets of what holds the pair. */
    while (at > pair->value && is_one_of(at[-1], ",;:.)]}>"))
        at--;
    return at;
}

static struct secret value_of(const struct pair *pair, size_t limit) {
    return (struct secret){pair->value,
                           pair->quote ? quoted_end(pair, limit) : bare_end(pair, limit)};
}

static bool has_digit(struct secret value) {
    while (value.start < value.end && !is_digit(*value.start))
        value.start++;
    return value.start < value.end;
}

/* Tracebacks quote lines such as login(token=args.token) and token = tokens[0]. */
static bool is_code(struct secret value, const char *name_end, enum secrecy secrecy) {
    size_t length = run_length(value.start, "_.", (size_t)(value.end - value.start));
    const char *after = value.start + length;
    const char *dot = memchr(value.start, '.', length);
    if (is_digit(*value.start) || looks_random(value.start, after))
        return false;
    if (is_one_of(*after, "([{<") && !is_cut_at(after))
        return !length || dot || *name_end == ' ' || memchr(value.start, '_', length) ||
               is_one_of(*value.end, ")]'\"") || after + 1 == value.end;
    if (after != value.end || has_digit(value))
        return false;
    if (dot && (secrecy != SECRET_ALWAYS || list_has("self args cfg config opts settings request",
                                                     value.start, (size_t)(dot - value.start))))
        return true;
    return length >= 3 && strncasecmp(after - 3, name_end - 3, 3) == 0 &&
           (dot || is_one_of(*after, ",)"));
}

/* "password: No such file", "token: result=0" */
static bool is_prose(struct secret value, enum secrecy secrecy) {
    const char *at = value.start + is_upper(*value.start);
    while (at < value.end && is_letter(*at) && !is_upper(*at))
        at++;
    if (at < value.end)
        return at > value.start && *at == '=' && is_alphanumeric(at[1]);
    return secrecy != SECRET_ALWAYS || (*at == ' ' && is_letter(at[1]) && !starts_pair(at + 1));
}

/* "Authorization: Bearer X" */
static bool skip_scheme(struct pair *pair) {
    size_t length = run_length(pair->value, "-", 16);
    if (pair->value[length] != ' ' ||
        !list_has("bearer basic token apikey api-key negotiate ntlm", pair->value, length))
        return false;
    pair->value += length + 1;
    return true;
}

static struct secret after_short_option(struct secret_scan *scan, const char *word,
                                        const char *word_end) {
    size_t length = (size_t)(word_end - word);
    for (const struct short_option *each = short_options;
         each < short_options + ARRAY_SIZE(short_options); each++) {
        if (*word == *each->program && length == strlen(each->program) &&
            starts_with(word, each->program))
            scan->program = each->program;
        struct pair pair;
        if (scan->program != each->program || *word != '-' ||
            !list_has(each->options, word, length) || !parse_pair(word_end, true, &pair))
            continue;
        struct secret value = value_of(&pair, JUDGED_LENGTH);
        const char *colon = memchr(value.start, ':', (size_t)(value.end - value.start));
        if (each->has_user)
            value.start = colon ? colon + 1 : value.end;
        /* The -p of `sshpass -p X ssh -p 22` is a password only once. */
        scan->program = each->has_user ? scan->program : NULL;
        if (!starts_with(value.start, SECRET_MASK) && secret_value_counts(SECRET_ALWAYS, value))
            return (struct secret){value.start, value_of(&pair, SIZE_MAX).end};
    }
    return (struct secret){0};
}

/* Where a value without quotes ends depends on what its name stands in. */
static void choose_enders(struct pair *pair, char before, const char *word, const char *word_end) {
    if (is_one_of(before, "?&") && pair->separator == '=') {
        pair->enders = " '\"&#";
    } else if (before == '\'' && *word_end == '=' && !is_upper(*word)) {
        /* One word of a command line. 'NAME=X program' is rather a shell's script. */
        pair->enders = "'";
        pair->soft_enders = " ,;&";
    } else if (pair->separator == ':' &&
               list_has("cookie set-cookie", word, (size_t)(word_end - word))) {
        pair->enders = "'\"";
        pair->soft_enders = "";
    }
}

struct secret secret_after(struct secret_scan *scan, const char *word, const char *word_end) {
    enum secrecy secrecy = secret_name_secrecy(scan->text, word_end);
    struct secret found = after_short_option(scan, word, word_end);
    bool is_option = *word == '-';
    struct pair pair;
    if (found.start || secrecy == SECRET_NEVER || !parse_pair(word_end, is_option, &pair))
        return found;
    char before = word > scan->text ? word[-1] : ' ';
    choose_enders(&pair, before, word, word_end);
    bool has_scheme = skip_scheme(&pair);
    struct secret value = value_of(&pair, JUDGED_LENGTH);
    size_t word_length = (size_t)(word_end - word);
    if (is_one_of(before, "?&") && secrecy == SECRET_IF_RANDOM)
        secrecy = SECRET_IF_NO_WORD;
    else if (list_has("--token", word, word_length) &&
             value.start + strspn(value.start, DIGITS) < value.end)
        secrecy = SECRET_ALWAYS;
    else if (pair.separator == ' ' && !is_option && !list_has("bearer", word, word_length))
        secrecy = SECRET_IF_RANDOM;
    bool may_be_prose = !is_option && pair.separator != '=' && !(has_scheme && !pair.quote);
    if (starts_with(value.start, SECRET_MASK) || !secret_value_counts(secrecy, value) ||
        (!pair.quote && (is_code(value, word_end, secrecy) ||
                         (may_be_prose && *pair.soft_enders && is_prose(value, secrecy)))))
        return found;
    return value_of(&pair, SIZE_MAX);
}
