/* The codec of an incident's JSON files. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <fcntl.h>
#include <glob.h>

#include "collectord/base/memory.h"
#include "collectord/model/codec.h"
#include "collectord/model/fields.h"
#include "collectord/store/draft.h"
#include "collectord/store/reader.h"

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
    auto_free char *pattern = concat("tests/fixtures/*/{store,*/store,*}/*/*/", name, NULL);
    glob_t found;
    assert_int_equal(glob(pattern, GLOB_BRACE, NULL, &found), 0);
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
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(json, next, key, value) {
        if (!json_object_get(stored, key))
            json_object_del(json, key);
    }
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

static void the_structs_encode_to_the_bytes_that_the_release_wrote(void **state) {
    (void)state;
    for_each_fixture("incident.json", check_summary);
    for_each_fixture("stacks.json", check_stacks);
    for_each_fixture("trace.json", check_trace);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_structs_encode_to_the_bytes_that_the_release_wrote),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
