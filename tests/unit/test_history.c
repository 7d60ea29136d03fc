/* Segments built by hand, for what a real clock and a real writer cannot be made to do. */
#include <errno.h>
#include <stdio.h>

#include "shm/base/text.h"
#include "shm/base/util.h"
#include "shm/format/record.h"
#include "shm/read/history.h"
#include "tests/support/check.h"

#define SEGMENT_ID 42
#define CHUNK_SIZE ((size_t)2 * RING_BLOCK_SIZE)
#define HEADER_SIZE ((size_t)9 * SEGMENT_ALIGNMENT)

static _Alignas(8) char memory[HEADER_SIZE + 2 * CHUNK_SIZE];
static struct segment_header *const header = (struct segment_header *)memory;
static struct segment_reader reader;
static struct losses losses;

static void new_segment(void) {
    memset(memory, 0, sizeof memory);
    *header = (struct segment_header){.magic = SEGMENT_MAGIC,
                                      .version = SEGMENT_VERSION,
                                      .machine = MACHINE,
                                      .header_size = HEADER_SIZE,
                                      .id = SEGMENT_ID,
                                      .size = HEADER_SIZE};
}

/* Returns where its records go. */
static uint64_t *add_ring(int32_t tid) {
    struct ring *ring = (struct ring *)(memory + header->size);
    *ring = (struct ring){{chunk_mark(SEGMENT_ID, header->size), CHUNK_SIZE, CHUNK_RING, 0},
                          .next_block = 1,
                          .block_count = 1,
                          .data_offset = RING_BLOCK_SIZE};
    ring->blocks[0] = (struct ring_block){.ready = 1, .tid = tid, .span = 1};
    header->size += CHUNK_SIZE;
    return (uint64_t *)((char *)ring + RING_BLOCK_SIZE);
}

static uint64_t *add_record(uint64_t *at, uint64_t ticks, const char *message) {
    struct site site = {.format = message};
    size_t size = site_entry_size(&site, 100);
    at[0] = record_head(RECORD_OWN_SITE, (uint32_t)(RECORD_PREFIX_SIZE + size));
    at[1] = ticks;
    site_entry_write(at + 2, size, RECORD_OWN_SITE, &site);
    return at + 2 + size / 8;
}

static const char *messages(void) {
    static char buffer[256];
    struct text text = text_over(buffer, sizeof buffer);
    assert_int_equal(segment_reader_init(&reader, memory, sizeof memory, SEGMENT_ID), 0);
    struct history *history = history_new(&reader, NULL, 0);
    for (struct history_record record; history_next(history, &record);)
        text_append(&text, record.message);
    losses = history_losses(history);
    history_free(history);
    return buffer;
}

TEST(threads_merge_by_time_and_a_counter_that_steps_back_reorders_none) {
    new_segment();
    add_record(add_record(add_record(add_ring(1), 10, "a"), 30, "c"), 5, "d");
    add_record(add_record(add_ring(2), 20, "b"), 40, "e");
    assert_string_equal(messages(), "abcde");
}

TEST(a_step_of_the_wall_clock_does_not_stretch_the_records_times) {
    struct clock_anchor start = {
        .ticks = 1000, .monotonic_ns = 0, .realtime_ns = 5000 * NS_PER_SECOND};
    struct clock_anchor end = {
        .ticks = 3000, .monotonic_ns = 1000, .realtime_ns = 100 * NS_PER_SECOND};
    struct clock_scale scale = clock_scale_between(start, end);
    assert_int_equal(clock_scale_realtime_ns(&scale, 2000), end.realtime_ns - 500);
}

TEST(room_that_was_reserved_and_never_written_is_stepped_over) {
    new_segment();
    add_record(add_record(add_ring(1), 10, "a") + 5, 20, "b");
    assert_string_equal(messages(), "ab");
    assert_int_equal(losses.damaged, 0);
}

TEST(damage_is_counted_and_costs_only_its_surroundings) {
    new_segment();
    uint64_t *second = add_record(add_ring(1), 10, "a");
    add_record(add_ring(2), 20, "b");
    *second = UINT64_MAX;
    assert_string_equal(messages(), "ab");
    assert_int_equal(losses.damaged, 1);
    memset(memory + HEADER_SIZE, 0xff, 64);
    assert_string_equal(messages(), "b");
}

static const char *new_messages(struct history *history, uint64_t until_ticks, bool is_last) {
    static char buffer[256];
    struct text text = text_over(buffer, sizeof buffer);
    assert_int_equal(segment_reader_init(&reader, memory, sizeof memory, SEGMENT_ID), 0);
    assert_true(history_renew(history, &reader, (struct ring_horizon){until_ticks, is_last}));
    for (struct history_record record; history_next(history, &record);)
        text_append(&text, record.message);
    losses = history_losses(history);
    return buffer;
}

TEST(a_follower_waits_for_a_call_that_has_not_returned) {
    new_segment();
    struct history *history = history_new_empty();
    uint64_t *second = add_record(add_ring(1), 10, "a");
    uint64_t *third = add_record(second, 0, "b");
    for (int i = 0; i < 100; i++)
        assert_string_equal(new_messages(history, 99, false), i ? "" : "a");
    uint64_t *fourth = add_record(third, 30, "c");
    assert_string_equal(new_messages(history, 99, false), "");
    second[1] = 20;
    assert_string_equal(new_messages(history, 99, false), "bc");
    add_record(fourth, 0, "d");
    assert_string_equal(new_messages(history, 99, true), "");
    assert_int_equal(losses.incomplete, 1);
    history_free(history);
}

TEST(a_follower_gives_up_on_a_call_that_later_ones_have_passed) {
    new_segment();
    struct history *history = history_new_empty();
    add_record(add_record(add_ring(1), 0, "a"), 20, "b");
    for (int i = 0; !*new_messages(history, 99, false); i++)
        assert_in_range(i, 0, 1000);
    assert_int_equal(losses.incomplete, 1);
    assert_string_equal(new_messages(history, 99, true), "");
    assert_int_equal(losses.incomplete, 0);
    history_free(history);
}

TEST(a_follower_leaves_records_past_its_horizon_for_the_next_reading) {
    new_segment();
    struct history *history = history_new_empty();
    uint64_t *next = add_record(add_ring(1), 10, "a");
    add_record(add_ring(2), 30, "c");
    assert_string_equal(new_messages(history, 15, false), "a");
    add_record(next, 20, "b");
    assert_string_equal(new_messages(history, 35, false), "bc");
    history_free(history);
}

TEST(a_newer_format_is_refused) {
    new_segment();
    header->version++;
    assert_int_equal(segment_reader_init(&reader, memory, sizeof memory, SEGMENT_ID),
                     -EPROTONOSUPPORT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_merge_by_time_and_a_counter_that_steps_back_reorders_none),
        cmocka_unit_test(a_step_of_the_wall_clock_does_not_stretch_the_records_times),
        cmocka_unit_test(room_that_was_reserved_and_never_written_is_stepped_over),
        cmocka_unit_test(damage_is_counted_and_costs_only_its_surroundings),
        cmocka_unit_test(a_follower_waits_for_a_call_that_has_not_returned),
        cmocka_unit_test(a_follower_gives_up_on_a_call_that_later_ones_have_passed),
        cmocka_unit_test(a_follower_leaves_records_past_its_horizon_for_the_next_reading),
        cmocka_unit_test(a_newer_format_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
