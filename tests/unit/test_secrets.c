/* What counts as a secret, and what does not. */
#include "collectord/base/memory.h"
#include "collectord/store/secrets/redaction.h"
#include "shm/base/text.h"
#include "tests/support/check.h"
#include "tests/support/secrets.h"

/* A line is what comes before the secret, the secret, and what follows. */
/* clang-format off */
static const char *const secret_lines[][3] = {
    {"train --token ", "hunter", " --lr 0.1"},
    {"train --token=", "abc1", ""},
    {"train --api-key=", "abc", " x"},
    {"train --hf_token ", "abcdef", ""},
    {"train --wandb-key ", FAKE_HEX, ""},
    {"train --key ", FAKE_HEX, ""},
    {"train --password ", "123456", ""},
    {"train --db-pass ", "a,b;c&d", " x"},
    {"java -Dpassword=", "hunter", " Main"},
    {"java -Dapi.key=", "hunter", " Main"},
    {"curl -sS -u me:", "hunter", " https://host"},
    {"curl --user 'me:", "a b", "' https://host"},
    {"sshpass -p ", "hunter", " ssh -p 22 host"},
    {"docker login -u me -p ", "hunter", " host"},
    {"wandb login ", FAKE_HEX, ""},
    /* As `command` quotes them. */
    {"train --password '", "a b$c", "' x"},
    {"train '--password=", "a b$c", "' x"},
    {"train '--password=", "it'\\''s", "' x"},
    {"train --password '", "it'\\''s", "' x"},
    {"sh -c 'train --token '\\''", "a b", "'\\'' x'"},
    {"sh -c 'PASSWORD=", "hunter", " train x'"},
    {"sh -c 'train --password=", "hunter", " x'"},
    {"Command '['train', '--token', '", "hunter", "']' returned 1"},

    {"password=", "hunter", ""},
    {"password=", "password", ""},
    {"password=", "p(ss[w0rd", " x"},
    {"PGPASSWORD=", "hunter", " psql"},
    {"export HF_TOKEN=\"", "a b", "\""},
    {"OPENAI_API_KEY_2=", "abc", ""},
    {"AWS_SECRET_ACCESS_KEY=", "/" FAKE_20 "/" FAKE_10, ""},
    {"token=", "abc123", ", next"},
    {"MY_TOKEN=", "topsecret", ""},
    {"token: ", "abc123", " expired"},
    {"password: ", "hunter", ""},
    {"password: ", "Hunter2", " is wrong"},
    {"  api_key ........ ", "abc", ""},
    {"client_secret = ", "abc", ""},
    {"password:\\x09", "hunter", "\\x0anext"},
    {"first\\x0aapi_key=", "hunter", "\\x1b[0m"},
    {"Using API key: ", "abc123", ""},
    {"machine host login me password ", FAKE_20, ""},
    {"Server=db;Pwd=", "hunter", ";Uid=me"},
    {"AccountKey=", FAKE_40 "==", ";Suffix=x"},
    {"{\"apiKey\": \"", "a\\\"b", "\", \"n\": 1}"},
    {"{\"password\":", "12345", ",\"n\":1}"},
    {"\"{\\\"password\\\": \\\"", "a b", "\\\"}\""},
    {"{'password': b'", "a b", "', 'lr': 0.1}"},
    {"Namespace(lr=0.1, hf_token='", "abc", "', max_tokens=5)"},
    {"Config(password=", "hunter", ")"},
    {"os.environ[\"HF_TOKEN\"] = \"", "abc", "\""},
    {"wandb.login(key=\"", FAKE_HEX, "\")"},
    {"key=", "123e4567-e89b-12d3-a456-426614174000", ""},
    {"Authorization: Bearer ", "abc", " sent"},
    {"-H 'Authorization: Basic ", "bWU6cHc=", "' x"},
    {"{'Authorization': 'Bearer ", "abc", "'}"},
    {"sent Bearer ", "abc123", ""},
    {"X-Api-Key: ", "abc123", ""},
    {"Cookie: ", "a=1; id=xyz123", ""},

    {"https://me:", "hunter", "@host/a@b"},
    {"postgres://me:", "p@ss", "@host:5432/db"},
    {"redis://:", "123456", "@host"},
    {"s3://id:", "ab/cd", "@bucket/x"},
    {"https://me@example.org:", "hunter", "@host"},
    {"https://", FAKE_HEX, "@host/repo"},
    {"https://b.s3/x?X-Amz-Expires=60&X-Amz-Signature=", "abc", "&y=1"},
    {"https://b.blob/x?sv=2020&sig=", "abc%2Bdef%3D", " failed"},
    {"https://host/x?key=", "abc123", "#top"},
    {"https://host/x?access_token=", "abc", "&a"},
    {"next=%2Fx%3Ftoken%3D", "abc123", "&a=1"},

    {"with ", "hf_" FAKE_40, "."},
    {"\\x0a", "ghp_" FAKE_40, "\\x0a"},
    {"using ", "nvapi-" FAKE_40, ""},
    {"SECRET_KEY_BASE=", FAKE_40, ""},
    {"OPENAI_API_KEYS=", FAKE_40, ""},
    {"SLURM_JWT=", FAKE_40, ""},
    {"\\n", "github_pat_" FAKE_20 "_" FAKE_40, ""},
    {"\\x1b[1m", "glpat-" FAKE_20, ""},
    {"(", "sk-" FAKE_40, ")"},
    {"'", "sk-proj-" FAKE_10 "-_" FAKE_40, "'"},
    {"", "sk-ant-" "api03-" FAKE_40, ""},
    {"", "xoxb-" "1234567890-" FAKE_20, ""},
    {"https://", "hooks.slack.com/" "services/T0/B0/" FAKE_40, ""},
    {"id ", "AKIA" "ABCDEFGH" "23456789", "/x"},
    {"", "AIza" FAKE_40, ""},
    {"", "ya29." FAKE_40, ""},
    {"run-", "wandb_v1_" FAKE_20 "_" FAKE_40, ""},
    {"", "eyJ" FAKE_20 ".eyJ" FAKE_20 "." FAKE_20, " x"},
    {KEY_BEGIN "\\x0a", FAKE_KEY_LINE, "\\x0a" KEY_END " " FAKE_40},
    {"\"" KEY_BEGIN "\\n", "abc=", "\\n" KEY_END},
    {"", FAKE_KEY_LINE, ""},

    /* What the recorder has cut. */
    {"with ", "hf_" "aBcDe", "[...cut]"},
    {"train ", "ghp_" "aBcDe", "..."},
    {"train --token ", "ab", "..."},
    {"train --password '", "a b", "'..."},
    {"{\"password\": \"", "a b", "[...cut]"},
    {"token=", "ab", "[...cut]"},
    {"key=", "0f1e2d", "[...cut]"},
    {"https://me:", "hunt", "[...cut]"},
};

static const char *const plain_lines[] = {
    "max_tokens=512 tokenizer=gpt2 pad_token_id=0 eos_token=</s> tokens/s: 1200",
    "--max-new-tokens 512 --tokenizer meta-llama/Llama-3.1-8B --key-padding 1 --key lr",
    "--eos-token '<|im_end|>' --pad_token [PAD] --token 50256 --token-file /run/token",
    "{'bos_token': '<s>', 'unk_token': '[UNK]', 'eos_token': 'endoftext', 'token': 'Hello'}",
    "token=50256 token: the next_token=tensor([5]) ms/token: 12.345678 time_per_token=12.5ms",
    "latency per token: 23.41ms, 1.5 ms/token 12345678",
    "avg_token=123.456ms loss_token=1.2345e-05 hub_token=<HUB_TOKEN>,",
    "token=<|endoftext|> token: international",
    "key=lr key=model.layers.10.self_attn.q_proj.weight key: MultiHeadAttention2D",
    "KeyError: 'x'",
    "Missing key(s) in state_dict: \"fc.weight\". Unexpected key: encoder.block12.conv1",
    "launch.key=0x9f3a5c7e1b2d4f60 rkey=0x1a2b3c4d lkey=123456 cache_key=" FAKE_HEX,
    "libfoo.so+0x1234 (build id " FAKE_HEX ") commit " FAKE_HEX,
    FAKE_HEX "0f1e2d3c4b5a69788796a5b4",
    "Unexpected token: }",
    "syntax error near unexpected token `newline'",
    "password: No such file or directory",
    "cat: /etc/passwd: Permission denied",
    "Invalid password for user me; the token has expired; secret not found",
    "Authorization: failed for me",
    "Authorization required, but no authorization protocol specified",
    "Password: ",
    "password= user=me",
    "password=None token=null api_key='' secret=*** use_auth_token=True hf_token: <your token>",
    "--password $PASSWORD --token ${TOKEN} --api-key \"$(cat key)\" password=%s",
    "--no-password host --use-auth-token True --password --verbose --password-stdin x",
    "--private-key ~/.ssh/id_rsa PWD=/scratch/run7 GOOGLE_APPLICATION_CREDENTIALS=/etc/sa.json",
    "login(token=args.token, password=password, api_key=os.environ[\"KEY\"])",
    "token = tokens[0]; password = getpass(); secret = load_secret(path)",
    "token = self.vocab.get(id, unk); passwd = lookup(host, user); token = Name.Variable",
    "connect(password=self.pw) getpass('Password: ', stream=None)",
    "if (token == expected1) token::parse(password: str)",
    "forward_pass=1 pass: 3 sig=11 signature: (x, y) auth=munge",
    "leave get token: result=0 ns=1200",
    "docker run -u 1000:1000 -p 80:80 x; python -u a.py:main; mkdir -p out",
    "tcp://node1:29500 http://host:8080/a@b ssh://git@host:22/x file:///a:b@c http://[::1]:80/",
    "docker://ubuntu:24.04@sha256:" FAKE_HEX " https://host/x?key=lr&page=2",
    "git+https://host/a/b.git@v1.0 https://me:${TOKEN}@host",
    "hf_hub_download hf_transfer_is_enabled_for_all_of_the_downloads sk-learn-compatible-estimator",
    "task-0123456789012345678901 ASIAMKVLAAGIVGLLLAQWERTYIPAS",
    "-----BEGIN PUBLIC KEY----- " FAKE_40,
    "password=[redacted] https://me:[redacted]@host curl -u me:[redacted] --token '[redacted]'",
};
/* clang-format on */

static const char *masked_by(struct secret_scan *scan, const char *line) {
    static char *masked;
    free(masked);
    masked = redact_text(scan, line);
    return masked ? masked : line;
}

static size_t count_mismatch(const char *line, const char *expected) {
    const char *masked = masked_by(&(struct secret_scan){0}, line);
    if (strcmp(masked, expected) == 0)
        return 0;
    print_error("%s\n    became %s\n", line, masked);
    return 1;
}

TEST(each_kind_of_secret_is_masked_once_and_nothing_around_it) {
    size_t wrong = 0;
    for (size_t i = 0; i < ARRAY_SIZE(secret_lines); i++) {
        const char *const *parts = secret_lines[i];
        auto_free char *line = concat(parts[0], parts[1], parts[2], NULL);
        auto_free char *expected = concat(parts[0], SECRET_MASK, parts[2], NULL);
        wrong += count_mismatch(line, expected);
        size_t before = redaction_count();
        wrong += count_mismatch(expected, expected) || redaction_count() != before;
    }
    assert_int_equal(wrong, 0);
}

TEST(what_logs_are_full_of_stays) {
    size_t wrong = 0;
    for (size_t i = 0; i < ARRAY_SIZE(plain_lines); i++)
        wrong += count_mismatch(plain_lines[i], plain_lines[i]);
    assert_int_equal(wrong, 0);
}

TEST(a_private_key_is_followed_through_its_records) {
    static const char *const records[][2] = {
        {"[rank0]: " KEY_BEGIN, "[rank0]: " KEY_BEGIN},
        {"[rank0]: " FAKE_KEY_LINE, "[rank0]: " SECRET_MASK},
        {"step 5 of another thread", "step 5 of another thread"},
        {"aBc", SECRET_MASK},
        {KEY_END, KEY_END},
        {"done", "done"},
    };
    struct secret_scan scan = {0};
    for (size_t i = 0; i < ARRAY_SIZE(records); i++)
        assert_string_equal(masked_by(&scan, records[i][0]), records[i][1]);
}

TEST(a_binary_attachment_keeps_its_layout) {
    static const char content[] = "\1\0password=hunter\0\377pwd=x";
    size_t size = sizeof content - 1;
    auto_free char *data = xmemdup(content, sizeof content, sizeof content);
    redact_attachment(&data, &size);
    assert_int_equal(size, sizeof content - 1);
    assert_memory_equal(data, "\1\0password=******\0\377pwd=x", size);
}

/* With quadratic time, any of these would take minutes. */
TEST(long_repetitions_of_near_misses_end) {
    static const char *const pieces[] = {"key=",    "key=\"a ", "sk-",         "a://b:", "a.",
                                         "token: ", "\\",       "curl -u a",   "AKIA",   "a,key=b",
                                         "key ",    "\033[1",   "-----BEGIN ", "a://",   "+"};
    const size_t size = (size_t)1 << 20;
    auto_free char *line = xmalloc(size);
    for (size_t i = 0; i < ARRAY_SIZE(pieces); i++) {
        struct text text = text_over(line, size);
        while (!text.cut)
            text_append(&text, pieces[i]);
        masked_by(&(struct secret_scan){0}, line);
    }
}

TEST(any_mixture_of_pieces_gives_ordered_secrets_inside_the_text) {
    static const char *const pieces[] = {
        "password", "token", "key", "--",  "=",   ":",        " ",     "'",  "\"",      "\\",
        "\\x0a",    "\\x",   "://", "@",   "hf_", "[...cut]", "...",   "%3", (FAKE_20), (KEY_BEGIN),
        "curl -u ", "'\\''", ",",   "abc", "(",   "Bearer ",  "\033[", "&",  "\n",      "\xc3\xa9"};
    uint64_t seed = 1;
    for (int i = 0; i < 200000; i++) {
        char buffer[512];
        struct text text = text_over(buffer, sizeof buffer);
        for (size_t count = random_below(&seed, 10); count > 0; count--)
            text_append(&text, pieces[random_below(&seed, ARRAY_SIZE(pieces))]);
        auto_free char *line = xstrdup(buffer); /* of its exact size, for the sanitizer */
        struct secret_scan scan = {0};
        secret_scan_begin(&scan, line);
        const char *last = line;
        for (struct secret secret; secret_scan_next(&scan, &secret); last = secret.end)
            if (secret.start < last || secret.end <= secret.start ||
                secret.end > line + text.length || (*secret.end & 0xc0) == 0x80)
                fail_msg("%s", line);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_secret_is_masked_once_and_nothing_around_it),
        cmocka_unit_test(what_logs_are_full_of_stays),
        cmocka_unit_test(a_private_key_is_followed_through_its_records),
        cmocka_unit_test(a_binary_attachment_keeps_its_layout),
        cmocka_unit_test(long_repetitions_of_near_misses_end),
        cmocka_unit_test(any_mixture_of_pieces_gives_ordered_secrets_inside_the_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
