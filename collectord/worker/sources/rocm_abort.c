/* The error that a GPU's runtime has said that the process cannot recover from. */
#include <string.h>

#include "collectord/worker/source.h"
#include "shm/base/util.h"
#include "shm/format/rocm.h"

/* Null if the line lacks the label. */
static json_t *json_after(const char *line, const char *label, const char *ends) {
    const char *start = strstr(line, label);
    if (!start)
        return json_null();
    start += strlen(label);
    start += strspn(start, " ");
    size_t length = strcspn(start, ends);
    while (length && strchr(". ", start[length - 1]))
        length--;
    return length ? json_stringn(start, length) : json_null();
}

static json_t *json_of_rocm(const char *line) {
    bool is_of_memory = starts_with(line, ROCM_MEMORY_FAULT);
    if (!is_of_memory && !starts_with(line, ROCM_HARDWARE_EXCEPTION))
        return NULL;
    json_t *address =
        strstr(line, "on address (nil)") ? json_hex(0) : json_after(line, "on address", " .(");
    return json_pack("{ss so so si}", "name",
                     is_of_memory ? "memory access fault" : "hardware exception", "meaning",
                     json_after(line, is_of_memory ? "Reason:" : "reason :", ""), "address",
                     address, "node", (int)strtol(strchr(line, '-') + 1, NULL, 10));
}

static void finish(struct capture *capture, void *state) {
    (void)state;
    json_t *summary = capture->files->summary;
    const json_t *trace = capture->files->trace;
    const json_t *fatal = json_object_get(trace, "fatal_failure");
    json_t *error = strcmp(member_text(summary, "signal"), "SIGABRT") == 0
                        ? json_of_rocm(member_text(summary, "message"))
                        : NULL;
    if (!error && json_is_object(fatal))
        error = json_pack("{sO sO sn sn}", "name", json_object_get(fatal, "name"), "meaning",
                          json_object_get(fatal, "meaning"), "address", "node");
    json_object_set_new(summary, "gpu_error", error ? error : json_null());
}

const struct source rocm_abort_source = {.finish = finish, .finishes_last = true};
