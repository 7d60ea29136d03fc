#include "collectord/store/secrets/secret_shapes.h"

#include <string.h>

#include "collectord/store/secrets/secret_text.h"
#include "shm/base/util.h"

/* The shortest prefix with its body. A shorter word is a token only if it was cut. */
#define TOKEN_LENGTH_MIN 20
#define CUT_BODY_MIN 4
/* An RSA key of 16,384 bits has fewer, and other threads' records may come between them. */
#define KEY_LINES_MAX 256
#define KEY_LINE_MIN 32
#define PEM_LINE_LENGTH 64
#define OPENSSH_LINE_LENGTH 70

/* Lengths are somewhat below the issuers' own, which have changed before. */
static const struct token_shape {
    const char *prefix;
    size_t body_min;
    const char *body_others; /* beside letters and digits, in that much of the body */
    const char *rest_others; /* and in the rest */
} token_shapes[] = {
    /* Hugging Face */
    {"hf_", 30, "", ""},
    {"hf_oauth_", 30, "", "_-."},
    {"api_org_", 30, "", ""},
    /* NVIDIA NGC */
    {"nvapi-", 30, "_-", "_-"},
    /* GitHub */
    {"ghp_", 30, "", ""},
    {"gho_", 30, "", ""},
    {"ghu_", 30, "", ""},
    {"ghs_", 30, "_", "_-."},
    {"ghr_", 30, "", ""},
    {"github_pat_", 30, "_", "_"},
    /* GitLab */
    {"glpat-", 20, "_-", "_-."},
    {"gldt-", 20, "_-", "_-."},
    {"glrt-", 20, "_-", "_-."},
    {"glcbt-", 20, "_-", "_-."},
    {"glptt-", 20, "_-", "_-."},
    {"gloas-", 20, "_-", "_-."},
    /* Anthropic, OpenAI, and those that copy its prefix */
    {"sk-ant-", 20, "_-", "_-"},
    {"sk-proj-", 20, "_-", "_-"},
    {"sk-svcacct-", 20, "_-", "_-"},
    {"sk-admin-", 20, "_-", "_-"},
    {"sk-", 20, "", "_-"},
    /* Slack */
    {"xoxb-", 15, "-", "-"},
    {"xoxp-", 15, "-", "-"},
    {"xoxa-", 15, "-", "-"},
    {"xoxr-", 15, "-", "-"},
    {"xoxs-", 15, "-", "-"},
    {"xoxe-", 15, "-", "-"},
    {"xapp-", 30, "-", "-"},
    {"hooks.slack.com/", 40, "/", "/"},
    /* AWS */
    {"AKIA", 16, "", ""},
    {"ASIA", 16, "", ""},
    /* Google */
    {"AIza", 35, "_-", "_-"},
    {"ya29.", 20, "_-.", "_-."},
    {"GOCSPX-", 20, "_-", "_-"},
    /* Weights & Biases */
    {"wandb_v1_", 40, "_", "_"},
    /* PyPI, npm, Databricks, Vault, Stripe */
    {"pypi-AgE", 50, "_-", "_-"},
    {"npm_", 36, "", ""},
    {"dapi", 32, "", "-"},
    {"hvs.", 24, "_-", "_-"},
    {"sk_live_", 16, "", ""},
    /* A JSON Web Token, whose header starts with {" */
    {"eyJ", 16, "_-", "_-."},
};

/* A protein's sequence, too, may start with those four letters, but is of any length. */
static bool is_lookalike(const struct token_shape *shape, const char *body) {
    return shape->prefix[0] == 'A' && is_upper(shape->prefix[3]) &&
           run_length(body, "", shape->body_min + 1) > shape->body_min;
}

static struct secret token_at(const char *at) {
    for (const struct token_shape *shape = token_shapes;
         shape < token_shapes + ARRAY_SIZE(token_shapes); shape++) {
        if (*at != *shape->prefix || !starts_with(at, shape->prefix))
            continue;
        const char *body = at + strlen(shape->prefix);
        size_t length = run_length(body, shape->body_others, shape->body_min);
        if (length < shape->body_min ? length < CUT_BODY_MIN || !is_cut_at(body + length)
                                     : is_lookalike(shape, body))
            continue;
        const char *end = body + run_length(body, shape->rest_others, SIZE_MAX);
        while (end > body && end[-1] == '.')
            end--;
        return (struct secret){at, end};
    }
    return (struct secret){0};
}

struct secret secret_token_in(const char *word, const char *word_end) {
    if (word_end - word < TOKEN_LENGTH_MIN && !is_one_of(*word_end, "['/") && word_end[-1] != '.')
        return (struct secret){0};
    for (const char *at = word; at < word_end; at += 1 + run_length(at, "", SIZE_MAX)) {
        struct secret token = is_letter(*at) ? token_at(at) : (struct secret){0};
        if (token.start)
            return token;
    }
    return (struct secret){0};
}

/* The next URL's slashes end it too, so that no byte is read for two of them. */
static bool ends_url(const char *at) {
    return !*at || is_one_of(*at, " \"<>") || control_length(at) || is_cut_at(at) ||
           starts_with(at, "://");
}

static bool is_port(const char *at) {
    size_t digits = strspn(at, DIGITS);
    return digits && digits <= 5 && (ends_url(at + digits) || is_one_of(at[digits], "/?,;')"));
}

struct secret secret_in_url(const char *authority) {
    const char *at = authority;
    while (!ends_url(at) && !is_one_of(*at, ":/?[',"))
        at++;
    const char *sign = memrchr(authority, '@', (size_t)(at - authority));
    /* With no password, the user's name may be a token. */
    if (sign && looks_random(authority, sign))
        return (struct secret){authority, sign};
    if (*at != ':' || is_port(at + 1))
        return (struct secret){0};
    /* People leave a password's slashes and at signs unescaped. */
    const char *password = ++at;
    for (sign = NULL; !ends_url(at) && !(sign && is_one_of(*at, "/?',")); at++)
        sign = *at == '@' ? at : sign;
    const char *end = sign ? sign : is_cut_at(at) ? at : password;
    /* docker://ubuntu:24.04@sha256:... names an image. */
    if (end == password || starts_with(end, "@sha256:") || starts_with(password, SECRET_MASK) ||
        starts_with(password, "***") || starts_with(password, "${"))
        return (struct secret){0};
    return (struct secret){password, end};
}

void secret_note_key_boundary(struct secret_scan *scan, const char *word) {
    bool begins = starts_with(word, "-----BEGIN");
    if (!begins && !starts_with(word, "-----END"))
        return;
    const char *label = word + strlen("-----");
    if (memmem(label, run_length(label, " ", 64), "PRIVATE KEY", strlen("PRIVATE KEY")))
        scan->key_lines_left = begins ? KEY_LINES_MAX : 0;
}

struct secret secret_key_line_at(struct secret_scan *scan, const char *at, bool starts_line) {
    /* Where the ring has overwritten a key's first line, the others are still known by their width.
     * A checksum of that width has letters of one case only. */
    if (!scan->key_lines_left) {
        size_t length = starts_line ? run_length(at, "+/", OPENSSH_LINE_LENGTH + 1) : 0;
        bool is_line = (length == PEM_LINE_LENGTH || length == OPENSSH_LINE_LENGTH) &&
                       is_line_end(at + length) && *at != '/' && looks_random(at, at + length) &&
                       strspn(at, LOWER_CASE DIGITS "/") < length &&
                       strspn(at, UPPER_CASE DIGITS) < length;
        return is_line ? (struct secret){at, at + length} : (struct secret){0};
    }
    size_t length = run_length(at, "+/=", KEY_LINE_MIN);
    const char *after = at + length;
    bool is_short_line = length && (is_cut_at(after) || starts_with(after, " -----END") ||
                                    (is_line_end(after) && (starts_line || after[-1] == '=')) ||
                                    starts_with(after, "\\n"));
    if (length < KEY_LINE_MIN && !is_short_line)
        return (struct secret){0};
    return (struct secret){at, at + run_length(at, "+/=", SIZE_MAX)};
}
