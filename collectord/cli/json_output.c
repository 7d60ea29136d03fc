#include "collectord/cli/json_output.h"

#include <stdio_ext.h>

#include "collectord/base/memory.h"
#include "collectord/cli/stores.h"
#include "collectord/model/codec.h"
#include "collectord/store/secrets/redaction.h"

void print_json(const json_t *json) {
    redaction_note_shown_json(json);
    /* As ASCII, so that even a tampered file puts no control character on a terminal. */
    json_dumpf(json, stdout,
               JSON_COMPACT | JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    putchar('\n');
}

json_t *report_gpu_json(const struct trace *trace) {
    json_t *section = record_encode(&trace_record, trace);
    json_object_del(section, "totals");
    return section;
}

bool print_incident_json(const struct incident *incident, bool with_internal_frames) {
    auto_free char *problem = NULL;
    auto_stacks struct stacks *stacks = incident_read_stacks(incident, &problem);
    if (stacks) {
        auto_trace struct trace *trace = incident_read_trace(incident, &problem);
        json_auto_t *object = summary_encode(incident->summary);
        json_object_set_new(object, "threads",
                            stacks_threads_to_json(stacks, with_internal_frames));
        json_object_set_new(object, "gpu", report_gpu_json(trace));
        /* No other thread prints there, and jansson writes a token at a time. */
        __fsetlocking(stdout, FSETLOCKING_BYCALLER);
        print_json(object);
    }
    if (problem)
        complain_of_damage(incident, problem);
    return !problem;
}
