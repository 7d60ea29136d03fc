#include "collectord/model/mpi_text.h"

#include "collectord/base/memory.h"
#include "collectord/model/json_values.h"
#include "shm/base/text.h"

static void append_number(struct text *text, const json_t *call, const char *key,
                          const char *before, const char *after) {
    if (!json_is_integer(json_object_get(call, key)))
        return;
    text_append(text, before);
    text_append_number(text, (uint64_t)member_integer(call, key), 10, 1);
    text_append(text, after);
}

char *mpi_call_text(const json_t *call) {
    char buffer[256];
    struct text text = text_over(buffer, sizeof buffer);
    text_append(&text, member_text(call, "name"));
    append_number(&text, call, "sequence", " #", "");
    append_number(&text, call, "root", " (root ", ")");
    append_number(&text, call, "to", " to rank ", "");
    append_number(&text, call, "from", " from rank ", "");
    text_append(&text, json_is_null(json_object_get(call, "from")) ? " from any rank" : "");
    append_number(&text, call, "tag", ", tag ", "");
    const char *communicator = member_text(call, "communicator");
    if (*communicator && strcmp(communicator, WORLD_NAME) != 0) {
        text_append(&text, " on communicator ");
        text_append_bytes(&text, communicator, strnlen(communicator, 6));
    }
    return xstrdup(text.data);
}
