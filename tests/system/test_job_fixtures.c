/* Replays the stores of real jobs, also with a host's clock skewed or its store lost. See
 * tests/corpus/README.md. */
#include "collectord/cli/stores.h"
#include "collectord/model/codec.h"
#include "collectord/store/log_reader.h"
#include "tests/support/jobs.h"
#include "tests/support/ranks.h"

#define RIGHT_PERCENT_MIN 95
#define HOSTS_MAX 8
#define SKEW_ROUNDS 3
#define SKEW_MAX_MS 10000

/* The first columns of jobs.tsv. */
struct real_job {
    const char *name;
    const char *culprits;
    const char *causes;
    const char *text;
    const char *argument;
    const char *archive;
};

/* How a host differs from what was recorded. */
struct host {
    const char *name;
    int64_t skew_ns;
    bool is_lost;
};

static bool next_job(char **table, struct real_job *job) {
    for (char *line; (line = strsep(table, "\n"));) {
        if (!*line || *line == '#')
            continue;
        const char **columns[] = {&job->name, &job->culprits, &job->causes, &job->text,
                                  &job->argument};
        for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
            *columns[i] = strsep(&line, "\t");
            *columns[i] = strcmp(*columns[i], "-") == 0 ? "" : *columns[i];
        }
        job->archive = format(SOURCE_DIR "/tests/fixtures/jobs/%s.tar.zst", job->name);
        return true;
    }
    return false;
}

static char *read_table(void) {
    return format("%s", shell("cat $SOURCE/tests/corpus/jobs.tsv"));
}

static bool list_has(const char *list, const char *separator, const char *item) {
    return strstr(format("%1$s%2$s%1$s", separator, list), format("%1$s%2$s%1$s", separator, item));
}

/* A healthy job may leave no incident, and then has no verdict. */
static const json_t *verdict_in(const char *store, const struct real_job *job) {
    const struct process *process = run("afterlog job --json --dir %s %s", store, job->argument);
    if (strstr(process->err.text, "no incident is of a job"))
        return keep_json(json_pack("{ss ss s[]}", "cause", "none", "summary", "", "suspects"));
    assert_exited(process, 0);
    return json_array_get(json_lines(process->out.text), 0);
}

/* A rank whose store is lost may be suspected for that. */
static void assert_no_innocent(const json_t *verdict, const struct real_job *job,
                               const char *change) {
    size_t index;
    const json_t *suspect;
    json_array_foreach (json_object_get(verdict, "suspects"), index, suspect) {
        const char *rank = format("%lld", json_integer_value(suspect));
        bool is_excused = *change && strcmp(member_text(verdict, "cause"), "lost") == 0;
        if (!list_has(job->culprits, ",", rank) && !is_excused)
            fail_msg("%s%s: rank %s is innocent: %s", job->name, change, rank,
                     member_text(verdict, "summary"));
    }
}

TEST(no_innocent_rank_is_named_and_nearly_all_verdicts_are_right) {
    size_t count = 0;
    size_t right = 0;
    struct real_job job;
    for (char *table = read_table(); next_job(&table, &job); count++) {
        const json_t *verdict = verdict_in(job.archive, &job);
        assert_no_innocent(verdict, &job, "");
        bool is_right = (json_array_size(json_object_get(verdict, "suspects")) > 0) ==
                            (*job.culprits != '\0') &&
                        list_has(job.causes, "|", member_text(verdict, "cause")) &&
                        strstr(member_text(verdict, "summary"), job.text);
        right += is_right;
        if (!is_right)
            print_message("result: %s is not right: %s\n", job.name,
                          member_text(verdict, "summary"));
    }
    print_message("result: %zu of %zu right in rank, cause and text\n", right, count);
    assert_true(count >= 60 && 100 * right >= RIGHT_PERCENT_MIN * count);
}

static void skew(int64_t *time_ns, const struct host *host) {
    *time_ns += *time_ns ? host->skew_ns : 0;
}

static void skew_call(struct library_call *call, const struct host *host) {
    skew(&call->time_ns, host);
    skew(&call->started_ns, host);
    skew(&call->finished_ns, host);
}

static void skew_calls(struct library_state *state, const struct host *host) {
    skew(&state->progress_ns, host);
    if (state->call)
        skew_call(state->call, host);
    for (size_t i = 0; i < state->pending_count; i++)
        skew_call(&state->pending[i], host);
}

static void copy_log(const struct incident *incident, const char *folder, const struct host *host) {
    auto_free char *lines = NULL;
    size_t size;
    FILE *out = open_memstream(&lines, &size);
    struct log_reader *reader = log_reader_new(incident_open(incident, LOG_FILE));
    for (const char *line; (line = log_reader_next_line(reader));) {
        json_auto_t *time = json_time(stored_time_ns(line) + host->skew_ns);
        fprintf(out, "%s%s\n", json_string_value(time), strchr(line, '\t'));
    }
    assert_null(log_reader_close(reader));
    fclose(out);
    write_log(folder, lines);
}

static void copy_incident(const struct incident *incident, const char *store,
                          const struct host *host) {
    const char *folder = format("%s/%u/%s", store, geteuid(), incident->id);
    assert_int_equal(make_directories(folder, 0700), 0);
    auto_summary struct summary *summary = record_copy(&summary_record, incident->summary);
    skew(&summary->time_ns, host);
    skew(&summary->started_ns, host);
    skew(&summary->last_record_ns, host);
    if (summary->begun)
        skew(&summary->begun->time_ns, host);
    if (summary->earlier_signal)
        skew(&summary->earlier_signal->time_ns, host);
    for (size_t i = 0; i < LIBRARY_COUNT; i++)
        if (summary->libraries[i])
            skew_calls(summary->libraries[i], host);
    json_auto_t *json = summary_encode(summary);
    assert_int_equal(json_dump_file(json, format("%s/" SUMMARY_FILE, folder), SUMMARY_JSON_FLAGS),
                     0);
    auto_free char *problem = NULL;
    auto_free char *stacks =
        file_read(incident_open(incident, STACKS_FILE), STACKS_FILE, INT32_MAX, &problem).data;
    auto_fclose FILE *file = fopen(format("%s/" STACKS_FILE, folder), "we");
    assert_true(stacks && file && fputs(stacks, file) >= 0);
    copy_log(incident, folder, host);
}

static size_t host_index(struct host *hosts, const char *name) {
    size_t index = 0;
    while (hosts[index].name && strcmp(hosts[index].name, name) != 0)
        assert_true(++index < HOSTS_MAX);
    hosts[index].name = name;
    return index;
}

static void judge_changed(const struct real_job *job, const struct catalog *catalog,
                          struct host *hosts, const char *change) {
    static unsigned serial;
    const char *store = format("store-%u", serial++);
    for (const struct incident *each = catalog->incidents;
         each < catalog->incidents + catalog->count; each++) {
        const struct host *host = &hosts[host_index(hosts, each->summary->host)];
        if (!host->is_lost)
            copy_incident(each, store, host);
    }
    assert_no_innocent(verdict_in(store, job), job, change);
}

/* Calls `change` for each job that has several hosts. */
static void for_each_cluster_job(void (*change)(const struct real_job *job,
                                                const struct catalog *catalog, struct host *hosts,
                                                size_t count)) {
    size_t tried = 0;
    struct real_job job;
    for (char *table = read_table(); next_job(&table, &job);) {
        __attribute__((cleanup(catalog_done))) struct catalog catalog = {0};
        struct stores stores = {0};
        assert_true(stores_add(&stores, job.archive) && stores_list(&stores, "", &catalog));
        struct host hosts[HOSTS_MAX] = {0};
        size_t count = 0;
        for (size_t i = 0; i < catalog.count; i++) {
            assert_true(incident_load(&catalog.incidents[i]));
            count += host_index(hosts, catalog.incidents[i].summary->host) == count;
        }
        tried += count > 1;
        if (count > 1)
            change(&job, &catalog, hosts, count);
    }
    assert_true(tried >= 20);
}

static void skew_clocks(const struct real_job *job, const struct catalog *catalog,
                        struct host *hosts, size_t count) {
    static uint64_t seed = 1;
    for (int round = 0; round < SKEW_ROUNDS; round++) {
        const char *change = "";
        for (size_t i = 0; i < count; i++) {
            hosts[i].skew_ns =
                ((int64_t)random_below(&seed, 2 * (size_t)SKEW_MAX_MS) - SKEW_MAX_MS) * NS_PER_MS;
            change = format("%s, %s skewed by %ld ms", change, hosts[i].name,
                            hosts[i].skew_ns / NS_PER_MS);
        }
        judge_changed(job, catalog, hosts, change);
    }
}

TEST(skewed_clocks_make_no_innocent_rank_a_suspect) {
    for_each_cluster_job(skew_clocks);
}

/* Every set of hosts but all and none. */
static void lose_stores(const struct real_job *job, const struct catalog *catalog,
                        struct host *hosts, size_t count) {
    for (unsigned lost = 1; lost < (1U << count) - 1; lost++) {
        const char *change = "";
        for (size_t i = 0; i < count; i++) {
            hosts[i].is_lost = lost >> i & 1;
            change = hosts[i].is_lost ? format("%s, without %s", change, hosts[i].name) : change;
        }
        /* The one rank that is left of those that failed alike has truly failed. */
        if (strstr(job->causes, "common") == NULL || (size_t)__builtin_popcount(lost) + 1 < count)
            judge_changed(job, catalog, hosts, change);
    }
}

TEST(lost_stores_make_no_known_innocent_rank_a_suspect) {
    for_each_cluster_job(lose_stores);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(no_innocent_rank_is_named_and_nearly_all_verdicts_are_right),
        RIGGED(skewed_clocks_make_no_innocent_rank_a_suspect),
        RIGGED(lost_stores_make_no_known_innocent_rank_a_suspect),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
