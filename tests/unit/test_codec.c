/* The codec of an incident's JSON files. */
#include <fcntl.h>
#include <glob.h>

#include "collectord/base/memory.h"
#include "collectord/model/codec.h"
#include "collectord/model/fields.h"
#include "collectord/store/draft.h"
#include "collectord/store/reader.h"
#include "shm/base/clock.h"
#include "tests/support/check.h"

#define HEAD "\"format\":1,\"time\":\"2026-01-02T03:04:05.000000006Z\""

/* So that the encoder has only the struct to go by. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tables nest */
static void forget_stored(const struct record_type *type, void *record) {
    json_decref(*(void **)record);
    *(void **)record = NULL;
    for (const struct field *field = type->fields; field < type->fields + type->field_count;
         field++) {
        struct values values = field_values(field, record);
        for (size_t i = 0; field->type && i < values.count; i++)
            forget_stored(field->type, values.first + i * field->size);
    }
}

static void expect_bytes(struct blob made, struct blob wanted) {
    auto_free char *a = xstrndup(made.data, made.size);
    auto_free char *b = xstrndup(wanted.data, wanted.size);
    free(made.data);
    assert_string_equal(a, b);
}

static void for_each_fixture(const char *name, void (*check)(struct blob content)) {
    auto_free char *pattern = concat(SOURCE_DIR "/tests/fixtures/*/*/*/*/", name, NULL);
    glob_t found;
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *problem = NULL;
        struct text text = file_read(open(found.gl_pathv[i], O_RDONLY), name, 1 << 24, &problem);
        assert_null(problem);
        check((struct blob){text.data, text.length});
        free(text.data);
    }
    globfree(&found);
}

static void check_summary(struct blob content) {
    auto_summary struct summary *summary = summary_from_blob(content);
    expect_bytes(summary_to_blob(summary), content);
    forget_stored(&summary_record, summary);
    json_auto_t *json = summary_encode(summary);
    json_auto_t *stored = json_loadb(content.data, content.size, 0, NULL);
    /* The keys that the release did not write. */
    static const char *const later[] = {"files", "role", "failed_child", "findings"};
    for (size_t i = 0; i < ARRAY_SIZE(later); i++)
        if (!json_object_get(stored, later[i]))
            json_object_del(json, later[i]);
    char *text = json_dumps(json, JSON_INDENT(2));
    expect_bytes((struct blob){text, strlen(text)}, (struct blob){content.data, content.size - 1});
}

static void check_stacks(struct blob content) {
    auto_stacks struct stacks *stacks = stacks_from_blob(content);
    for (struct stack_thread *thread = stacks->threads;
         thread < stacks->threads + stacks->thread_count; thread++) {
        forget_stored(&stack_thread_record, thread);
        for (size_t i = 0; i < thread->frame_count; i++)
            forget_stored(&stack_frame_record, (void *)thread->frames[i]);
    }
    expect_bytes(stacks_to_blob(stacks), content);
}

static void check_trace(struct blob content) {
    json_auto_t *json = json_loadb(content.data, content.size, 0, NULL);
    auto_trace struct trace *trace = xmalloc(sizeof *trace);
    record_decode(&trace_record, json, trace);
    forget_stored(&trace_record, trace);
    expect_bytes(trace_to_blob(trace), content);
}

TEST(the_structs_encode_to_the_bytes_that_the_release_wrote) {
    for_each_fixture("incident.json", check_summary);
    for_each_fixture("stacks.json", check_stacks);
    for_each_fixture("trace.json", check_trace);
}

static const char *random_text(uint64_t *seed) {
    char bytes[12] = "";
    for (size_t i = random_below(seed, sizeof bytes); i-- > 0;)
        bytes[i] = (char)(random_below(seed, 2) ? "\\x41\"a\n"[random_below(seed, 7)]
                                                : (int)random_below(seed, 255) + 1);
    return stored_text(bytes);
}

/* NOLINTBEGIN(misc-no-recursion): as deep as the tables and the JSON nest */
static void fill_record(const struct record_type *type, void *record, uint64_t *seed);

/* Any value that the files can hold. */
static void fill_value(const struct field *field, void *value, size_t index, uint64_t *seed) {
    bool is_known = random_below(seed, 4);
    uint64_t number = is_known ? next_random(seed) >> random_below(seed, 64) : 0;
    switch (field->kind) {
    case KIND_TEXT:
        *(const char **)value = random_text(seed);
        break;
    case KIND_NAMED_TEXT:
        *(struct named_text *)value =
            (struct named_text){string_printf("name%zu", index), random_text(seed)};
        break;
    case KIND_BOOL:
        *(bool *)value = number & 1;
        break;
    case KIND_OPTIONAL:
        *(struct optional *)value = optional_if(is_known, (int64_t)number);
        break;
    case KIND_ADDRESS:
        *(struct optional_address *)value = (struct optional_address){is_known, number};
        break;
    case KIND_COUNT:
        *(uint64_t *)value = number >> 1;
        break;
    case KIND_TIME:
        *(uint64_t *)value =
            is_known || field->if_empty == EMPTY_WRITTEN ? NS_PER_SECOND + (number >> 3) : 0;
        break;
    case KIND_SIGNAL:
        *(int *)value = (int)(number % 65);
        break;
    case KIND_ENUM:
        *(int *)value =
            field->names[number % field->name_count] ? (int)(number % field->name_count) : 0;
        break;
    case KIND_RECORD:
        fill_record(field->type, value, seed);
        break;
    default:
        *(uint64_t *)value = number;
    }
}

static void fill_record(const struct record_type *type, void *record, uint64_t *seed) {
    memset(record, 0, type->size);
    if (type == &library_call_record)
        ((struct library_call *)record)->direction = random_below(seed, 3);
    for (const struct field *field = type->fields; field < type->fields + type->field_count;
         field++) {
        if (field->is_written && !field->is_written(record))
            continue;
        struct values values =
            field_allocate(field, record, random_below(seed, field->shape == SHAPE_LIST ? 4 : 2));
        for (size_t i = 0; i < values.count; i++)
            fill_value(field, values.first + i * field->size, i, seed);
    }
    struct summary *summary = record;
    for (size_t i = 0; type == &summary_record && i < summary->file_count; i++) {
        stored_text_free(summary->files[i]);
        summary->files[i] = string_printf("folder/%zu", i);
    }
}

static json_t *random_json(uint64_t *seed) {
    static const char *const texts[] = {"null",      "true", "-1",          "1.5",
                                        "\"later\"", "[]",   "[1,null,{}]", "{\"a\":[2]}"};
    return json_loads(texts[random_below(seed, ARRAY_SIZE(texts))], JSON_DECODE_ANY, NULL);
}

/* Adds keys, removes some, and gives others another type. */
static void disturb(json_t *json, uint64_t *seed) {
    for (size_t i = 0; i < json_array_size(json); i++)
        disturb(json_array_get(json, i), seed);
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(json, next, key, value) {
        size_t choice = random_below(seed, 10);
        if (choice == 0)
            json_object_del(json, key);
        else if (choice == 1)
            json_object_set_new(json, key, random_json(seed));
        else
            disturb(value, seed);
    }
    json_object_set_new(json, "later", random_json(seed));
}
/* NOLINTEND(misc-no-recursion) */

static const struct record_type *const roots[] = {&summary_record, &trace_record,
                                                  &stack_frame_record, &stack_thread_record};
#define ROUNDS 2000

static void *random_record(const struct record_type *type, uint64_t *seed) {
    void *record = xmalloc(type->size);
    fill_record(type, record, seed);
    return record;
}

static void *decoded(const struct record_type *type, const json_t *json) {
    void *record = xmalloc(type->size);
    record_decode(type, json, record);
    return record;
}

/* Also in the order of their keys. */
static void expect_encoding(const struct record_type *type, const void *record,
                            const json_t *wanted) {
    json_auto_t *json = record_encode(type, record);
    auto_free char *a = json_dumps(json, JSON_COMPACT);
    auto_free char *b = json_dumps(wanted, JSON_COMPACT);
    assert_string_equal(a, b);
}

TEST(any_record_comes_back_equal) {
    uint64_t seed = 1;
    for (size_t round = 0; round < ROUNDS; round++) {
        const struct record_type *type = roots[round % ARRAY_SIZE(roots)];
        void *record = random_record(type, &seed);
        json_auto_t *json = record_encode(type, record);
        void *back = decoded(type, json);
        assert_true(record_equal(type, record, back));
        void *copy = record_copy(type, back);
        record_free(type, back);
        record_free(type, record);
        forget_stored(type, copy);
        expect_encoding(type, copy, json);
        record_free(type, copy);
    }
}

TEST(what_is_unknown_missing_or_of_another_type_is_encoded_as_it_was) {
    uint64_t seed = 2;
    for (size_t round = 0; round < ROUNDS; round++) {
        const struct record_type *type = roots[round % ARRAY_SIZE(roots)];
        void *record = random_record(type, &seed);
        json_auto_t *json = record_encode(type, record);
        record_free(type, record);
        disturb(json, &seed);
        record = decoded(type, json);
        expect_encoding(type, record, json);
        record_free(type, record);
    }
}

static struct summary *summary_of(const char *keys) {
    auto_free char *text = concat("{" HEAD ",", keys, "}", NULL);
    return summary_from_blob((struct blob){text, strlen(text)});
}

TEST(a_change_deep_inside_leaves_the_unknown_keys_beside_it) {
    auto_summary struct summary *summary =
        summary_of("\"reason\":\"later\",\"a\":1,\"attachments\":[{\"b\":2,\"size\":3},{\"c\":4}]");
    assert_int_equal(summary->reason, REASON_NONE);
    assert_string_equal(summary_reason_name(summary), "later");
    summary->attachments[0].size.value = 5;
    summary->exit_code = optional_if(true, 0);
    json_auto_t *wanted = json_loads("{" HEAD ",\"reason\":\"later\",\"a\":1,\"attachments\":[{"
                                     "\"b\":2,\"size\":5},{\"c\":4}],\"exit_code\":0}",
                                     0, NULL);
    expect_encoding(&summary_record, summary, wanted);
}

TEST(the_end_is_stated) {
    static const struct {
        const char *keys;
        enum end_kind end;
    } cases[] = {
        {"'crash','signal':'SIGSEGV','exit_code':1", END_SIGNAL},
        {"'crash','signal':null,'exit_code':1", END_EXCEPTION},
        {"'terminated','signal':'SIG42'", END_SIGNAL},
        {"'exit','exit_code':3", END_EXIT},
        {"'exit','exit_code':0", END_CLEAN_EXIT},
        {"'exit','exit_code':0,'mpi_abort':256", END_MPI_ABORT},
        {"'request','signal':'SIGUSR1'", END_WENT_ON},
        {"'hang'", END_WENT_ON},
        {"'peer'", END_WENT_ON},
        {"'peer','exit_code':143", END_EXIT},
        {"'unknown'", END_UNKNOWN},
        {"'later'", END_UNKNOWN},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        auto_free char *keys = concat("'reason':", cases[i].keys, NULL);
        for (char *quote; (quote = strchr(keys, '\''));)
            *quote = '"';
        auto_summary struct summary *summary = summary_of(keys);
        assert_int_equal(summary->end, cases[i].end);
    }
}

static void expect_files(const char *keys, const char *wanted) {
    auto_summary struct summary *summary = summary_of(keys);
    char buffer[256];
    struct text names = text_over(buffer, sizeof buffer);
    for (size_t i = 0; i < summary->file_count; i++) {
        text_append(&names, i ? " " : "");
        text_append(&names, summary->files[i]);
    }
    assert_string_equal(names.data, wanted);
}

TEST(only_safe_names_are_listed_and_the_release_gets_its_list) {
    expect_files("\"reason\":\"hang\",\"files\":[\"a\",\"../a\",\"/a\",\"a/\",\"b/..\",\"b/c/"
                 "d\",\".a\",\"\",7,"
                 "\"keep\",\"incident.json\",\"a\",\"b/c\"]",
                 "a b/c");
    expect_files("\"reason\":\"hang\",\"has_trace\":true,\"attachments\":[{\"name\":\"a\"},"
                 "{\"name\":\"b\",\"problem\":\"lost\"},{\"name\":\"../c\"}]",
                 "stacks.json trace.json log.tsv.zst attachments/a");
}

TEST(large_stacks_are_written_as_tables_and_come_back_shared) {
    auto_free char *name = xcalloc(1, 4096);
    memset(name, 'f', 4095);
    struct stack_frame frames[100];
    auto_stacks struct stacks *stacks = stacks_new();
    for (int64_t tid = 0; tid < 30; tid++) {
        for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
            frames[i] = (struct stack_frame){.function = name, .line = i ? 7 : tid % 2};
        stacks_add_thread(stacks, &(struct stack_thread){.tid = tid}, frames, ARRAY_SIZE(frames));
    }
    struct blob file = stacks_to_blob(stacks);
    assert_in_range(file.size, 100 * 4096, 110 * 4300);
    auto_stacks struct stacks *back = stacks_from_blob(file);
    assert_ptr_equal(back->threads[0].frames, back->threads[28].frames);
    assert_ptr_equal(back->threads[0].frames[1], back->threads[29].frames[99]);
    assert_int_equal(back->threads[29].frames[0]->line, 1);
    expect_bytes(stacks_to_blob(back), file);
    free(file.data);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_structs_encode_to_the_bytes_that_the_release_wrote),
        cmocka_unit_test(any_record_comes_back_equal),
        cmocka_unit_test(what_is_unknown_missing_or_of_another_type_is_encoded_as_it_was),
        cmocka_unit_test(a_change_deep_inside_leaves_the_unknown_keys_beside_it),
        cmocka_unit_test(the_end_is_stated),
        cmocka_unit_test(only_safe_names_are_listed_and_the_release_gets_its_list),
        cmocka_unit_test(large_stacks_are_written_as_tables_and_come_back_shared),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
