#include "tests/support/cxx.h"

#include <signal.h>

const json_t *incident_of(const char *command, const struct process **ended) {
    if (!rig.collector)
        start_collector();
    const struct process *process = run("%s", command);
    if (ended)
        *ended = process;
    const json_t *list = incidents();
    assert_true(json_array_size(list) > 0);
    const json_t *incident = incident_at(list, json_array_size(list) - 1);
    assert_number(incident, "pid", process->pid);
    return incident;
}

void assert_cxx_records(const char *program) {
    const struct process *process;
    const json_t *records = records_of(incident_of(program, &process));
    assert_exited(process, 1);
    const char *messages = "";
    for (size_t i = 0; i < json_array_size(records); i++)
        messages = format("%s%s\n", messages, message_at(records, i));
    assert_string_equal(messages, process->out.text);
    assert_member(json_array_get(records, 1), "function", "streams");
    assert_member(json_array_get(records, 1), "level", "info");
}

void assert_cxx_checks(const char *program) {
    static const char *const messages[] = {
        "check failed: counted(3) == 8 % 4 (3 vs. 0): after 1, 2",
        "check failed: -1 > 1U (-1 vs. 1)",
        "check failed: 'a' == '\\n' ('a' vs. 10)",
        "check failed: null != nullptr (nullptr vs. nullptr)",
        "check failed: std::string(\"a\") == null (\"a\" vs. nullptr)",
        "check failed: name == nullptr (\"conv\" vs. nullptr)",
        "check failed: Color::red >= Color::green (1 vs. 2)",
        "check failed: Phase::forward == Phase::backward (forward vs. backward)",
        "check failed: Opaque{1} == Opaque{2} ([unprintable] vs. [unprintable])",
        "check failed: 0.1 + 0.2 <= 0.3 (0.30000000000000004 vs. 0.29999999999999999)",
        "check failed: small < true (65 vs. true)",
        "check failed: address == nullptr (0x1230 vs. nullptr)",
        "check failed: number < 0: in conv",
        "no check 13",
    };
    for (size_t i = 0; i < ARRAY_SIZE(messages); i++) {
        const struct process *process =
            run("AFTERLOG_SOCKET=none AFTERLOG_LEVEL=off AFTERLOG_CONSOLE=warn %s %zu", program, i);
        assert_died_of(process, SIGABRT);
        assert_contains(process->err.text, format(" fail: %s\n", messages[i]));
    }
}

void assert_uncaught(const json_t *incident, const char *type, const char *what) {
    const json_t *exception = json_object_get(incident, "exception");
    assert_member(exception, "type", type);
    assert_member(exception, "what", what);
    assert_true(member_is_set(exception, "uncaught"));
}

void assert_tells_uncaught_from_caught(const char *program) {
    static const char *const ways[] = {"plain", "noexcept", "thread", "rethrown", "pointer"};
    for (size_t i = 0; i < ARRAY_SIZE(ways); i++)
        assert_uncaught(incident_of(format("%s %s", program, ways[i]), NULL),
                        "model::ShapeError<int>", "3 rows\\x0aof 4");
    assert_uncaught(incident_of(format("%s mixed", program), NULL), "model::Mixed", "mixed");
    const json_t *caught = incident_of(format("%s aborts_in_catch", program), NULL);
    assert_true(json_is_null(json_object_get(caught, "exception")));
}
