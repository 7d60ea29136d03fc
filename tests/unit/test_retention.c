/* Which incidents go, by store index alone. */
#include "collectord/base/memory.h"
#include "collectord/retention/policy.h"
#include "tests/support/check.h"

#define ALICE 1
#define BOB 2
#define KIB UINT64_C(1024)
#define MIB (KIB * KIB)
#define SECONDS(count) ((int64_t)(count)*NS_PER_SECOND)

static struct store_index store_index;
static struct config config;
static int64_t now;

static int reset(void **state) {
    (void)state;
    store_index_done(&store_index);
    config = (struct config){0};
    now = 0;
    return 0;
}

/* One second after the last. Its id is `name`. */
static struct entry *put(uid_t uid, const char *name, struct incident_info info) {
    copy_string(info.id, sizeof info.id, name);
    info.time_ns = SECONDS(++now);
    info.size = info.size ? info.size : KIB;
    info.signature = info.signature ? info.signature : ~(uint64_t)now;
    return user_index_add(store_index_of_user(&store_index, uid), &info);
}

static void put_many(uid_t uid, size_t count, struct incident_info info) {
    while (count-- > 0)
        put(uid, "x", info);
}

/* Returns the ids that went, oldest first. */
static const char *enforce(void) {
    static char buffer[256];
    struct text gone = text_over(buffer, sizeof buffer);
    retention_plan(&store_index, &config, SECONDS(now));
    for (size_t i = 0; i < store_index.count; i++) {
        struct user_index *user_index = store_index.users[i];
        for (size_t at = 0; at < user_index->count;) {
            if (!user_index->entries[at].evicted_for) {
                at++;
                continue;
            }
            text_append(&gone, user_index->entries[at].info.id);
            store_index_note_removed(&store_index, user_index, &user_index->entries[at]);
        }
    }
    return gone.data;
}

static enum limit obstacle(uid_t uid, uint64_t size) {
    return retention_obstacle(&store_index, &config, store_index_of_user(&store_index, uid),
                              &(struct incident_info){.size = size, .severity = SEVERITY_FAILED});
}

/* As the collector does it. */
static const char *store(uid_t uid, const char *name, struct incident_info info) {
    info.size = info.size ? info.size : KIB;
    if (retention_obstacle(&store_index, &config, store_index_of_user(&store_index, uid), &info))
        return "refused";
    store_index_note_stored(&store_index, store_index_of_user(&store_index, uid),
                            put(uid, name, info));
    return enforce();
}

static struct usage held_by(uid_t uid) {
    return user_index_usage(store_index_of_user(&store_index, uid));
}

static const struct incident_info plain = {.severity = SEVERITY_FAILED};
static const struct incident_info harmless = {.severity = SEVERITY_HARMLESS};
static const struct incident_info kept = {.kept = true};

TEST(each_limit_takes_the_oldest_and_no_more) {
    for (const char *name = "abcdef"; *name; name++)
        put(ALICE, (char[]){*name, '\0'}, plain);
    assert_string_equal(enforce(), "");
    config.max_age_ms = 4500;
    assert_string_equal(enforce(), "a");
    assert_int_equal(retention_next_expiry_ns(&store_index, &config),
                     SECONDS(2) + 4500 * NS_PER_MS);
    config.max_incidents = 4;
    assert_string_equal(enforce(), "b");
    config.max_size = 3 * KIB;
    assert_string_equal(enforce(), "c");
    config.max_size_per_user = 2 * KIB + 1;
    assert_string_equal(enforce(), "d");
    config.keep_free = 10 * KIB;
    store_index.free_bytes = 9 * KIB;
    assert_string_equal(enforce(), "e");
    assert_string_equal(enforce(), "");
}

/* Lowers max_incidents one by one. */
static void assert_order(const char *names) {
    for (; names[1]; names++) {
        config.max_incidents = strlen(names) - 1;
        assert_string_equal(enforce(), ((char[]){*names, '\0'}));
    }
}

TEST(a_job_ages_as_one_and_its_first_failure_goes_last) {
    static const struct {
        const char *name;
        enum severity severity;
        uint64_t job;
    } incidents[] = {
        {"t", SEVERITY_STOPPED, 7}, {"F", SEVERITY_FAILED, 7}, {"o", SEVERITY_FAILED, 0},
        {"p", SEVERITY_PEER, 7},    {"k", SEVERITY_FAILED, 7}, {"q", SEVERITY_PEER, 7},
        {"G", SEVERITY_FAILED, 8},  {"r", SEVERITY_PEER, 8},   {"e", SEVERITY_HARMLESS, 8}};
    for (size_t i = 0; i < ARRAY_SIZE(incidents); i++)
        put(ALICE, incidents[i].name,
            (struct incident_info){.job = incidents[i].job, .severity = incidents[i].severity});
    assert_order("eopqtkFrG");
}

TEST(errors_never_evict_a_failure) {
    config.max_incidents = 3;
    put(ALICE, "crash", plain);
    for (int i = 0; i < 50; i++)
        assert_string_equal(store(ALICE, "e", harmless), i < 2 ? "" : "e");
    assert_string_equal(store(ALICE, "crash", plain), "e");
    assert_string_equal(store(ALICE, "crash", plain), "e");
    assert_string_equal(store(ALICE, "e", harmless), "refused");
}

TEST(a_crash_loop_evicts_its_own_earlier_turns_but_not_its_jobs_first) {
    put(ALICE, "o", plain);
    for (const char *name = "Fabz"; *name; name++)
        put(ALICE, (char[]){*name, '\0'},
            (struct incident_info){.severity = SEVERITY_FAILED, .signature = 1, .job = 7});
    put(ALICE, "e", harmless);
    put(ALICE, "c", (struct incident_info){.signature = 2});
    put(ALICE, "d", (struct incident_info){.signature = 2});
    assert_order("cedabozF");
}

TEST(a_flood_takes_from_a_larger_user_only_until_they_are_equal) {
    config.max_incidents = 200;
    put_many(BOB, 190, harmless);
    put_many(BOB + 1, 10, harmless);
    for (int i = 0; i < 500; i++)
        store(ALICE, "a", plain);
    assert_int_equal(held_by(ALICE).count, 95);
    assert_int_equal(held_by(BOB).count, 95);
    assert_int_equal(held_by(BOB + 1).count, 10);
}

TEST(a_lowered_limit_takes_from_the_largest_holder) {
    put_many(ALICE, 3, plain);
    put_many(BOB, 9, plain);
    config.max_incidents = 7;
    enforce();
    assert_int_equal(held_by(ALICE).count, 3);
    assert_int_equal(held_by(BOB).count, 4);
}

TEST(what_one_user_keeps_costs_no_other_theirs) {
    config.max_incidents = 10;
    config.max_age_ms = 1000000;
    put_many(BOB, 4, plain);
    put_many(ALICE, 30, kept);
    assert_string_equal(enforce(), "");
    assert_string_equal(store(ALICE, "a", plain), "refused");
    assert_string_equal(store(BOB, "b", plain), "");
    assert_string_equal(store(BOB, "b", plain), "x");
    now += 2000;
    enforce();
    assert_int_equal(held_by(ALICE).count, 30);
    assert_int_equal(held_by(BOB).count, 0);
}

TEST(keep_free_holds_whatever_the_largest_holder_keeps) {
    put_many(ALICE, 30, kept);
    put_many(BOB, 4, plain);
    config.keep_free = 10 * KIB;
    store_index.free_bytes = 8 * KIB;
    assert_string_equal(enforce(), "xx");
}

TEST(keep_free_out_of_reach_deletes_nothing_and_admits_a_bounded_amount) {
    put_many(ALICE, 5, plain);
    put_many(BOB, 5, harmless);
    config.keep_free = 1024 * MIB;
    store_index.free_bytes = 500 * MIB;
    assert_string_equal(enforce(), "");
    for (int i = 0; i < 40; i++)
        assert_string_equal(store(ALICE, "e", (struct incident_info){.size = MIB}),
                            i < 32 ? "" : "refused");
    const struct incident_info crash = {.severity = SEVERITY_FAILED, .size = MIB};
    for (int i = 0; i < 40; i++)
        assert_string_equal(store(ALICE, "c", crash), i < 32 ? "" : "refused");
    assert_string_equal(store(BOB, "c", crash), "");
}

TEST(keep_free_takes_nobodys_last_failure) {
    put(ALICE, "a", plain);
    put(BOB, "b", plain);
    put(BOB, "c", plain);
    config.keep_free = 10 * KIB;
    store_index.free_bytes = 8 * KIB;
    assert_string_equal(enforce(), "");
    store_index.free_bytes = 9 * KIB;
    assert_string_equal(enforce(), "b");
}

TEST(an_incident_that_is_too_large_by_itself_goes_alone) {
    put_many(ALICE, 5, plain);
    put(ALICE, "large", (struct incident_info){.severity = SEVERITY_FAILED, .size = 11 * KIB});
    config.max_size_per_user = 10 * KIB;
    assert_string_equal(enforce(), "large");
}

TEST(an_incident_that_can_never_fit_deletes_nothing) {
    config.max_size_per_user = 10 * KIB;
    put_many(ALICE, 5, plain);
    assert_int_equal(obstacle(ALICE, 10 * KIB), LIMIT_NONE);
    assert_int_equal(obstacle(ALICE, 11 * KIB), LIMIT_SIZE_PER_USER);
    config.keep_free = 100 * KIB;
    store_index.free_bytes = 101 * KIB;
    assert_int_equal(obstacle(ALICE, 6 * KIB), LIMIT_NONE);
    assert_int_equal(obstacle(ALICE, 7 * KIB), LIMIT_FREE);
}

TEST(refuse_new_deletes_only_by_age_and_counts_what_is_being_written) {
    config = (struct config){.when_full = WHEN_FULL_REFUSE_NEW, .max_incidents = 3};
    put(ALICE, "a", plain);
    put(BOB, "b", plain);
    assert_int_equal(obstacle(ALICE, KIB), LIMIT_NONE);
    put(BOB, "c", plain)->promised = true;
    assert_int_equal(obstacle(ALICE, KIB), LIMIT_INCIDENTS);
    config.max_incidents = 1;
    assert_string_equal(enforce(), "");
    config.max_age_ms = 1500;
    assert_string_equal(enforce(), "a");
}

TEST(a_listing_loses_nothing_that_was_stored_meanwhile) {
    struct user_index *user_index = store_index_of_user(&store_index, ALICE);
    struct incident_info listed = put(ALICE, "listed", plain)->info;
    put(ALICE, "deleted by hand", plain);
    store_index_note_stored(&store_index, user_index, put(ALICE, "recent", plain));
    put(ALICE, "promised", plain)->promised = true;
    user_index_replace(user_index, (struct incident_info[]){user_index->entries[3].info, listed},
                       2);
    assert_int_equal(user_index->count, 3);
    assert_string_equal(user_index->entries[1].info.id, "recent");
    assert_true(user_index->entries[2].promised);
}

/* A plan that looked at every pair would not end within the suite's time limit. */
TEST(a_huge_excess_is_planned_in_one_call) {
    config.max_incidents = 10;
    for (uint64_t job = 1; job <= 500000; job++)
        put(ALICE, "x", (struct incident_info){.job = job, .severity = SEVERITY_FAILED});
    retention_plan(&store_index, &config, 0);
    const struct user_index *user_index = store_index_of_user(&store_index, ALICE);
    for (size_t i = 0; i < user_index->count; i++)
        assert_int_equal(!user_index->entries[i].evicted_for, i >= user_index->count - 10);
}

#define USERS 5

static struct incident_info random_holding(uint64_t *seed) {
    return (struct incident_info){.job = random_below(seed, 4),
                                  .severity = random_below(seed, 4),
                                  .signature = random_below(seed, 6),
                                  .size = (1 + random_below(seed, 8)) * KIB};
}

TEST(the_limits_hold_after_every_incident) {
    uint64_t seed = 4;
    for (int trial = 0; trial < 100; trial++) {
        reset(NULL);
        config.max_incidents = 1 + random_below(&seed, 80);
        config.max_size = (40 + random_below(&seed, 400)) * KIB;
        config.max_size_per_user = (8 + random_below(&seed, 200)) * KIB;
        for (int step = 0; step < 300; step++) {
            uid_t writer = random_below(&seed, 1 + random_below(&seed, USERS));
            struct incident_info info = random_holding(&seed);
            if (strcmp(store(writer, "x", info), "refused") == 0)
                assert_int_equal(info.severity, SEVERITY_HARMLESS);
            assert_in_range(store_index_usage(&store_index).count, 1, config.max_incidents);
            assert_in_range(store_index_usage(&store_index).size, 1, config.max_size);
            assert_in_range(held_by(writer).size, 0, config.max_size_per_user);
        }
    }
}

struct verdict {
    struct usage before;
    struct usage after;
    uint64_t largest_doomed;
    bool loses_failure;
    bool keeps_harmless;
};

static struct verdict verdict_on(uid_t uid) {
    const struct user_index *user_index = store_index_of_user(&store_index, uid);
    struct verdict verdict = {.before = user_index_usage(user_index)};
    for (size_t i = 0; i < user_index->count; i++) {
        const struct incident_info *info = &user_index->entries[i].info;
        if (user_index->entries[i].evicted_for) {
            assert_false(info->kept);
            verdict.loses_failure |= info->severity != SEVERITY_HARMLESS;
            if (info->size > verdict.largest_doomed)
                verdict.largest_doomed = info->size;
        } else {
            verdict.keeps_harmless |= info->severity == SEVERITY_HARMLESS && !info->kept;
            verdict.after.count++;
            verdict.after.size += info->size;
        }
    }
    return verdict;
}

static void put_random_store(uint64_t *seed, bool with_kept) {
    reset(NULL);
    for (size_t count = 1 + random_below(seed, 120); count > 0; count--) {
        struct incident_info info = random_holding(seed);
        info.kept = with_kept && random_below(seed, 3) == 0;
        put(random_below(seed, 1 + random_below(seed, USERS)), "x", info);
    }
}

TEST(harmless_go_first_and_nobody_pays_for_a_larger_user) {
    uint64_t seed = 5;
    for (int trial = 0; trial < 2000; trial++) {
        put_random_store(&seed, false);
        uint64_t stored = store_index_usage(&store_index).count;
        config.max_incidents = 1 + random_below(&seed, 100);
        retention_plan(&store_index, &config, 0);
        uint64_t left = 0;
        for (uid_t uid = 0; uid < USERS; uid++) {
            struct verdict verdict = verdict_on(uid);
            left += verdict.after.count;
            assert_false(verdict.loses_failure && verdict.keeps_harmless);
            for (uid_t other = 0; verdict.largest_doomed && other < USERS; other++)
                assert_true(verdict_on(other).after.count <= verdict.after.count + 1);
        }
        assert_int_equal(left, min_size(stored, config.max_incidents));
    }
}

TEST(a_user_within_an_equal_share_loses_nothing_whatever_others_keep) {
    uint64_t seed = 6;
    for (int trial = 0; trial < 2000; trial++) {
        put_random_store(&seed, true);
        config.max_size = (8 + random_below(&seed, 400)) * KIB;
        retention_plan(&store_index, &config, 0);
        for (uid_t uid = 0; uid < USERS; uid++)
            if (verdict_on(uid).before.size <= config.max_size / USERS)
                assert_int_equal(verdict_on(uid).largest_doomed, 0);
    }
}

TEST(keep_free_deletes_just_enough_or_nothing) {
    uint64_t seed = 7;
    for (int trial = 0; trial < 2000; trial++) {
        put_random_store(&seed, true);
        store_index.free_bytes = 0;
        config.keep_free = (1 + random_below(&seed, 300)) * KIB;
        retention_plan(&store_index, &config, 0);
        uint64_t freed = 0;
        for (uid_t uid = 0; uid < USERS; uid++)
            freed += verdict_on(uid).before.size - verdict_on(uid).after.size;
        if (freed)
            assert_in_range(freed, config.keep_free, config.keep_free + 8 * KIB - 1);
    }
}

#define FRESH(test) cmocka_unit_test_setup_teardown(test, reset, reset)

int main(void) {
    const struct CMUnitTest tests[] = {
        FRESH(each_limit_takes_the_oldest_and_no_more),
        FRESH(a_job_ages_as_one_and_its_first_failure_goes_last),
        FRESH(errors_never_evict_a_failure),
        FRESH(a_crash_loop_evicts_its_own_earlier_turns_but_not_its_jobs_first),
        FRESH(a_flood_takes_from_a_larger_user_only_until_they_are_equal),
        FRESH(a_lowered_limit_takes_from_the_largest_holder),
        FRESH(what_one_user_keeps_costs_no_other_theirs),
        FRESH(keep_free_holds_whatever_the_largest_holder_keeps),
        FRESH(keep_free_out_of_reach_deletes_nothing_and_admits_a_bounded_amount),
        FRESH(keep_free_takes_nobodys_last_failure),
        FRESH(an_incident_that_is_too_large_by_itself_goes_alone),
        FRESH(an_incident_that_can_never_fit_deletes_nothing),
        FRESH(refuse_new_deletes_only_by_age_and_counts_what_is_being_written),
        FRESH(a_listing_loses_nothing_that_was_stored_meanwhile),
        FRESH(a_huge_excess_is_planned_in_one_call),
        FRESH(the_limits_hold_after_every_incident),
        FRESH(harmless_go_first_and_nobody_pays_for_a_larger_user),
        FRESH(a_user_within_an_equal_share_loses_nothing_whatever_others_keep),
        FRESH(keep_free_deletes_just_enough_or_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
