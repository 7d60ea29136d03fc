/* Reads an incident's findings, and runs the program whose failures have some. */
#pragma once

#include "tests/support/rig.h"

#define TROUBLES PRELOADED "troubles "
#define RUN "afterlog run --dir store -- "
#define PLUGIN "$BUILD/programs/plugin.so"

static inline const json_t *last_incident(void) {
    const json_t *list = incidents();
    assert_true(json_array_size(list) > 0);
    return incident_at(list, json_array_size(list) - 1);
}

/* "KIND: TEXT\n" for each. The machine's own load is no test's doing, and is left out. */
static inline const char *findings_of(const json_t *incident) {
    const char *lines = "";
    size_t index;
    const json_t *finding;
    assert_true(json_is_array(json_object_get(incident, "findings")));
    json_array_foreach (json_object_get(incident, "findings"), index, finding) {
        const char *kind = member_text(finding, "kind");
        if (strcmp(kind, "pressure") != 0 && strcmp(kind, "throttling") != 0)
            lines = format("%s%s: %s\n", lines, kind, member_text(finding, "text"));
    }
    return lines;
}

/* The last incident has one finding, which holds that text. */
#define assert_found(text)                                    \
    do {                                                      \
        const char *findings_ = findings_of(last_incident()); \
        assert_contains(findings_, text);                     \
        if (count_in(findings_, "\n") != 1)                   \
            fail_msg("not one finding:\n%s", findings_);      \
    } while (0)

#define assert_found_nothing() assert_string_equal(findings_of(last_incident()), "")
